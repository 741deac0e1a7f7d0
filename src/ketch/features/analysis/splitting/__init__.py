"""Cut files into byte ranges, and turn a range into what an analyst reads. It all blocks."""
