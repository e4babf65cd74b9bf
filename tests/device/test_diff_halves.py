"""`diff` between shaders in single and in half precision."""

import pytest
from digesting import kernel, traced

import gpusonde

pytestmark = pytest.mark.driver_independent

MEMBERS = "float given[64]; float16_t narrowed[64]; {} v[];"


def record(result, kind):
    (found,) = (each for each in result.records if each["record"] == kind)
    return found


def test_a_cast_of_the_hosts_data_is_known_by_its_code():
    members = MEMBERS.format("float16_t")
    single = kernel("v[i] = sin(i + given[i]);", members=MEMBERS.format("float"), name="single")
    half = kernel("v[i] = float16_t(sin(i + float(narrowed[i])));", members=members, name="half")
    traced(single, path="single")
    for factor, state in (("", "same"), (" * 3", "different")):
        first = kernel(f"narrowed[i] = float16_t(given[i]{factor});", members=members, name="first")
        traced(half, path="half", first_shader=first)
        result = gpusonde.diff("single", "half", rtol=1e-2)
        assert result.state == state, result.text
        (stray,) = record(result, "extra" if factor else "cast")["first"]
        assert stray["b"]["kernel"] == "first.comp"


@pytest.mark.parametrize(("header", "index"), [("", 9), ("uint header[4];", 13)])
def test_dumps_are_compared_element_by_element_across_types(header, index):
    for path, float_type, fault in (
        ("single", "float", 0),
        ("half", "float16_t", 0),
        ("faulty", "float16_t", 0.25),
    ):
        value = f"i == 0 ? {-3.4e38 if float_type == 'float' else -65504.0} : 2 + sin(float(i))"
        body = f"v[i] = {float_type}(({value}) + (i == 9 ? {fault} : 0));"
        traced(
            kernel(body, members=f"{header} {float_type} v[];"),
            "--dump",
            "--launch",
            "1",
            path=path,
        )
    healthy = gpusonde.diff("single", "half", rtol=1e-2)
    assert healthy.state == "same" and "which element holds" not in healthy.text
    faulty = gpusonde.diff("single", "faulty", rtol=1e-2)
    stores = record(faulty, "stores")
    assert (stores["elements"], stores["differing"], stores["first"][0]["index"]) == (
        64,
        1,
        [index],
    )
    section = faulty.page().decode().partition('id="difference"')[2].partition("</section>")[0]
    assert ["<h4>Stored in" in each for each in section.split('class="side"')[1:]] == [True, True]
