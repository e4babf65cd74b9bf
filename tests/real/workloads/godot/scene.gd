# Draws a ball with a shadow under a sky, with glow, and saves the pixels of a frame.
# The file is the argument after "--". With "nan" after that, the ball's colour becomes a NaN.
extends Node3D

const FRAMES = 4


func _ready():
	var ball = SphereMesh.new()
	ball.material = StandardMaterial3D.new()
	add_mesh(ball, Vector3(0, 0.6, 0))
	add_mesh(PlaneMesh.new(), Vector3.ZERO)
	add_sun()
	add_camera()
	for frame in FRAMES:
		if frame == FRAMES - 2 and "nan" in OS.get_cmdline_user_args():
			ball.material.albedo_color = Color(NAN, 0, 0)
		await RenderingServer.frame_post_draw
	var result = FileAccess.open(OS.get_cmdline_user_args()[0], FileAccess.WRITE)
	result.store_buffer(get_viewport().get_texture().get_image().get_data())
	result.close()
	get_tree().quit()


func add_mesh(mesh, place):
	var instance = MeshInstance3D.new()
	instance.mesh = mesh
	instance.position = place
	add_child(instance)


func add_sun():
	var sun = DirectionalLight3D.new()
	sun.shadow_enabled = true
	sun.rotation_degrees = Vector3(-50, 30, 0)
	add_child(sun)


func add_camera():
	var sky = Sky.new()
	sky.sky_material = ProceduralSkyMaterial.new()
	sky.radiance_size = Sky.RADIANCE_SIZE_32
	var camera = Camera3D.new()
	camera.position = Vector3(0, 1, 2)
	camera.environment = Environment.new()
	camera.environment.background_mode = Environment.BG_SKY
	camera.environment.sky = sky
	camera.environment.glow_enabled = true
	add_child(camera)
