import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_three_items_at_five(self):
        self.assertEqual(total([(5, 3)]), 15)

    def test_two_kinds_of_item(self):
        self.assertEqual(total([(2, 4), (10, 1)]), 18)
