"""Pipelines that draw one triangle into a render pass with no attachment."""

from collections.abc import Sequence

from gpusonde.client import vk
from gpusonde.client.compute import Binding, BoundPipeline
from gpusonde.client.device import Device

_VERTICES = 3


class GraphicsPipeline(BoundPipeline):
    """Its viewport is a square of `side` pixels. The device's queue must be able to draw."""

    stages = vk.SHADER_STAGE_VERTEX_BIT | vk.SHADER_STAGE_FRAGMENT_BIT
    pipeline_stages = vk.PIPELINE_STAGE_VERTEX_SHADER_BIT | vk.PIPELINE_STAGE_FRAGMENT_SHADER_BIT
    bind_point = vk.PIPELINE_BIND_POINT_GRAPHICS

    def __init__(
        self,
        device: Device,
        vertex_code: bytes,
        fragment_code: bytes,
        side: int,
        bindings: Sequence[Binding] = (),
        push_bytes: int = 0,
    ) -> None:
        super().__init__(device, bindings, push_bytes)
        subpass = vk.SubpassDescription(pipelineBindPoint=self.bind_point)
        pass_info = vk.RenderPassCreateInfo(pSubpasses=[subpass])
        render_pass = device.create(vk.CreateRenderPass, vk.DestroyRenderPass, pass_info)
        frame = vk.FramebufferCreateInfo(renderPass=render_pass, width=side, height=side, layers=1)
        area = vk.Rect2D(extent=vk.Extent2D(width=side, height=side))
        self._beginning = vk.RenderPassBeginInfo(
            renderPass=render_pass,
            framebuffer=device.create(vk.CreateFramebuffer, vk.DestroyFramebuffer, frame),
            renderArea=area,
        )
        viewport = vk.Viewport(width=side, height=side, maxDepth=1)
        info = vk.GraphicsPipelineCreateInfo(
            pStages=[
                device.shader_stage(vk.SHADER_STAGE_VERTEX_BIT, vertex_code),
                device.shader_stage(vk.SHADER_STAGE_FRAGMENT_BIT, fragment_code),
            ],
            pVertexInputState=vk.PipelineVertexInputStateCreateInfo(),
            pInputAssemblyState=vk.PipelineInputAssemblyStateCreateInfo(
                topology=vk.PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
            ),
            pViewportState=vk.PipelineViewportStateCreateInfo(
                pViewports=[viewport], pScissors=[area]
            ),
            pRasterizationState=vk.PipelineRasterizationStateCreateInfo(lineWidth=1),
            pMultisampleState=vk.PipelineMultisampleStateCreateInfo(
                rasterizationSamples=vk.SAMPLE_COUNT_1_BIT
            ),
            layout=self.layout,
            renderPass=render_pass,
        )
        self.handle = device.create(vk.CreateGraphicsPipelines, vk.DestroyPipeline, 0, 1, info)

    def record(self, commands: int, count: int) -> None:
        vk.CmdBeginRenderPass(commands, self._beginning, vk.SUBPASS_CONTENTS_INLINE)
        vk.CmdDraw(commands, _VERTICES, count, 0, 0)
        vk.CmdEndRenderPass(commands)
