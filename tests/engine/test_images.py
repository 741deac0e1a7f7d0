import asyncio
import base64
import io

import pytest
from PIL import Image
from support.pictures import PNG, noise, saved


def look(agent, data):
    async def run():
        async with agent.session() as session:
            return await session.run("look", images=[data])

    return asyncio.run(run())


def as_sent(agent, data):
    agent.model.script("seen")
    assert look(agent, data).outcome == "done"
    (source,) = [b["source"] for _, b in agent.model.last.blocks[2:] if b["type"] == "image"]
    sent = base64.b64decode(source["data"])
    picture = Image.open(io.BytesIO(sent))
    assert picture.get_format_mimetype() == source["media_type"]
    return sent, picture


def test_a_small_image_is_untouched(agent):
    assert as_sent(agent, PNG)[0] == PNG


def test_a_photograph_comes_down_to_500_kb_and_keeps_its_shape(agent):
    sent, picture = as_sent(agent, saved(noise(1200, 600), "JPEG", quality=98))
    assert len(sent) <= 500_000
    assert picture.width == 2 * picture.height


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "1", "I;16"])
def test_a_wide_screenshot_is_scaled_and_stays_lossless(agent, mode):
    _, picture = as_sent(agent, saved(Image.new(mode, (4000, 100))))
    assert (picture.format, picture.size) == ("PNG", (2000, 50))


def test_a_photograph_taken_sideways_is_turned_upright(agent):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert as_sent(agent, saved(noise(40, 20), "JPEG", exif=exif))[1].size == (20, 40)


def test_a_damaged_image_is_named_and_never_sent(agent):
    assert "An image is damaged" in look(agent, saved(noise(40, 40))[:200]).error
    assert agent.model.requests == []
