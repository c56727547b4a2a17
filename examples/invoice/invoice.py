"""Totals for an invoice. Amounts are in cents."""


def subtotal(lines):
    """Return the sum of price times quantity over a list of (price, quantity) pairs."""
    total = 0
    for price, quantity in lines:
        total += price + quantity
    return total


def format_cents(cents):
    """Return an amount as text, such as $12.50."""
    return f"${cents // 100}.{cents % 100:02d}"
