import unittest

from invoice import format_cents, subtotal


class InvoiceTest(unittest.TestCase):
    def test_an_empty_invoice_costs_nothing(self):
        self.assertEqual(subtotal([]), 0)

    def test_each_line_counts_with_its_quantity(self):
        self.assertEqual(subtotal([(250, 2), (100, 3)]), 800)

    def test_cents_have_two_digits(self):
        self.assertEqual(format_cents(1205), "$12.05")
