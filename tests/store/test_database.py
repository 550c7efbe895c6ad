def test_opens(store):
    with store.change():
        pass
    assert store.fetch("SELECT revision FROM state WHERE revision > ?", [0]) == [(1,)]
