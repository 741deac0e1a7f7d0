import asyncio
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from ketch.frontends.mcp.transport import Lines


@given(st.lists(st.binary(max_size=100)), st.sampled_from([b"\n", b"\r\n"]))
def test_no_line_before_a_message_keeps_it_from_being_read(lines, ending):
    async def read():
        reader = asyncio.StreamReader(limit=40)
        reader.feed_data(ending.join([*lines, b'\xef\xbb\xbf{"id": 1}']))
        reader.feed_eof()
        return [line async for line in Lines(reader, replies)]

    replies = io.BytesIO()
    assert asyncio.run(read())[-1] == '{"id": 1}'
    assert all(json.loads(line)["error"] for line in replies.getvalue().splitlines())
