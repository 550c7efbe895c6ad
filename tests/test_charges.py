import shlex

from whyrec.charges import notes_on_charges


def test_charges_are_named_with_the_command_that_leaves_them_out():
    charges = {"POST": "POSTAGE", "DOT": "DOTCOM POSTAGE", "M": "Manual", "-1; x": "Discount 10%", "Shipping fee": ""}
    products = {"1": "Shipping box", "2": "Coffee", "3": "Postage stamp album", "4": "Home", "5": "Manual grinder"}
    (note,) = notes_on_charges([*charges, *products], charges | products, "shop")
    assert "POST (POSTAGE)" in note
    command = ["whyrec", "train", "--model", "shop", *(f"--exclude-item={item}" for item in charges)]
    assert shlex.split(note.partition("run: ")[2]) == command
    assert notes_on_charges(products, products, "shop") == []
