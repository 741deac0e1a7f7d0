"""Read, for images and PDFs."""

import asyncio
import io
from base64 import b64decode

from PIL import Image
from support.model import call

from ketch.engine import pdf, pdf_worker
from ketch.engine.pdf_messages import Job

DRAWING = "0 0 1 rg 10 10 100 100 re f"
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"


def words(text):
    return f"BT /F 4 Tf 10 700 Td ({text}) Tj ET"


def pdf_of(*contents, trailer=""):
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(contents)))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(contents)}/Kids[{kids}]>>",
    ]
    for content in contents:
        objects.append(f"<</Type/Page/Parent 2 0 R{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body = "".join(f"{at} 0 obj\n{each}\nendobj\n" for at, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R{trailer}>>\n%%EOF"


def picture(colour, size=(40, 30)):
    file = io.BytesIO()
    Image.new("RGB", size, colour).save(file, "PNG")
    return file.getvalue()


def read(name, **more):
    return call("Read", file_path=name, **more)


def test_an_image_is_known_by_its_content_and_a_changed_one_is_sent_again(agent, model):
    agent.write("shot.dat", picture("red"))
    agent.write("wide.png", picture("red", (4000, 10)))
    agent.write("notes.gif", "GIF89a and %PDF- are headers")

    def after_change(_request):
        agent.write("shot.dat", picture("blue"))
        return read("shot.dat")

    results = agent.tools(read("shot.dat"), after_change, read("wide.png"), read("notes.gif"))
    assert [each.text for each in results] == [
        *["[Image, 40x30]"] * 2,
        "[Image, 4000x10, shown at 2000x5]",
        "GIF89a and %PDF- are headers",
    ]
    sent = [b64decode(each) for each in model.requests[-1].every("image")]
    assert sent[:2] == [picture("red"), picture("blue")]


def test_an_attached_image_goes_with_the_next_prompt_once(agent, model):
    agent.write("a.png", picture("red"))
    model.script("one", "two")

    async def talk():
        async with agent.session() as session:
            assert [event async for event in session.command("/attach a.png")][-1].error is None
            await session.run("what is it?")
            await session.run("and?")

    asyncio.run(talk())
    for request in model.requests:
        assert [b64decode(each) for each in request.every("image")] == [picture("red")]


def test_the_command_reads_a_pdf_by_page(agent, model):
    first, second = "first " * 80, "second " * 80
    agent.write("paper", pdf_of(words(first), words(second), DRAWING, ""))
    model.script([read("paper", pages="1"), read("paper", pages="2-")], "done")
    assert agent.run("-p", "go").returncode == 0
    one, rest = model.requests[-1].results
    assert one == f"[Page 1]\n{first.strip()}\n[The PDF has 4 pages. Go on with offset=2.]"
    assert rest.startswith(f"[Page 2]\n{second.strip()}\n[Page 3, as an image]")
    assert rest.endswith("[Page 4 is blank]\n[The PDF has 4 pages.]")
    (drawn,) = model.requests[-1].every("image")
    assert max(Image.open(io.BytesIO(b64decode(drawn))).size) == 1400


def test_pages_stop_at_the_room_and_bad_files_say_why():
    def answer(text, room=1000):
        return pdf_worker.answer(text.encode(), Job(1, None, room))

    assert len(answer(pdf_of(*[words("x" * 200)] * 9)).pages) == 4
    assert len(answer(pdf_of(words("x" * 200)), room=10).pages) == 1
    assert "encrypted" in answer(pdf_of("", trailer=LOCK)).problem
    assert "damaged" in answer(pdf_of("")[:40]).problem


def test_wrong_pages_and_a_slow_pdf_are_errors_of_the_call(agent, monkeypatch):
    agent.write("a.pdf", pdf_of(""))
    agent.write("a.txt", "text")

    def hurry(_request):
        monkeypatch.setattr(pdf, "MAX_SECONDS", 0)
        return read("a.pdf")

    steps = [read("a.pdf", pages="5-3"), read("a.txt", pages=1), read("a.pdf", offset=2), hurry]
    reasons = ['such as "3"', "is no PDF", "only 1 page", "took over"]
    for result, reason in zip(agent.tools(*steps), reasons, strict=True):
        assert result.is_error and reason in result.text
