"""whyrec: recommendations that come with the rules that caused them."""
