"""What launches bound, on the page."""

from descriptor_scripts import glsl, run_script
from pages import HTML
from written_bindings import binding, write_bound
from written_launches import launches

import gpusonde
from gpusonde.events.bindings import BindingRows


def cells(details):
    details.locator("summary").click()
    return [row.locator("td").all_inner_texts() for row in details.locator("tbody tr").all()]


def test_a_finding_has_its_own_launch_and_a_kernel_its_first(show):
    code = glsl(
        "layout(binding=0) buffer O { float o[]; }; layout(push_constant) uniform P { float k; };",
        "o[0] = sqrt(k - 1);",
    )
    script = f"""buffer <b>out 512; setlayout S 0:storage; layout L S; pipeline P L {code}; set s S
        write s 0 <b>out+256:16; use P; bind L 0 s
        constants L 2.0; dispatch; constants L 0.5; dispatch; submit"""
    run_script(script, "--trap-nan", "--digest")
    page = show()
    of_finding, of_stored_nan = page.locator(".findings .bound").all()
    assert of_finding.inner_text() == of_stored_nan.inner_text() == "What launch 2 bound"
    buffer, pushed = cells(of_finding)
    assert buffer[4].startswith('bytes 256 to 272 of buffer "<b>out", made at ')
    assert pushed == ["push, byte 0", "k", "float32", "reads", "0.5"]
    assert cells(page.locator("#run0-bound .bound"))[1][4] == "2.0"


def test_many_bindings_keep_within_the_size_and_say_what_is_left_out():
    count, size = 100, 3 << 20
    rows = [
        binding(launch, number, resource=1, name=HTML)
        for launch in range(1, count + 1)
        for number in range(150)
    ]
    names = [f"kernel{n}" for n in range(count)]
    write_bound("t", launches(count, kernel=range(1, count + 1)), BindingRows(rows), kernels=names)
    page = gpusonde.open("t").page(size).decode()
    assert len(page) <= size
    assert "the kernels that the page has room for" in page
    assert "no room for 17 more rows" in page
    assert HTML not in page
