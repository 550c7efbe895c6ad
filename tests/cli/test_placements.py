import csv

import pytest


@pytest.fixture
def trained(whyrec, tmp_path):
    """All 40 users have a. Three in four have b with it, and the others c."""
    rows = [(f"s{at}", f"u{at}", item) for at in range(40) for item in ("b" if at % 4 else "c", "a")]
    with (tmp_path / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("session", "user", "item"), *rows])
    (tmp_path / "items.csv").write_text("item,title,price\na,Apple,1\nb,Bread,2\nc,Cheese,3\n")
    whyrec("train", tmp_path / "log.csv", "--items", tmp_path / "items.csv", "--method", "ar")


def test_set_changes_only_what_is_given_and_a_request_goes_on_top(trained, whyrec):
    def listed(*words):
        answer = whyrec("recommend", "a", "--placement", "cart", "--json", *words).json
        return [one["item"] for one in answer["recommendations"]]

    whyrec("placements", "set", "cart", "-n", 1)
    assert (listed(), listed("-n", 2)) == (["b"], ["b", "c"])
    whyrec("placements", "set", "cart", "--where", "price>=3")
    whyrec("placements", "init")
    assert listed() == ["c"]
    whyrec("placements", "set", "cart", "--unset", "where")
    assert listed() == ["b"]
    assert "no option of a placement 'user'" in whyrec("placements", "set", "cart", "--user", "u1", code=2).err
    assert "no experiment" in whyrec("placements", "results", "cart", code=2).err
    whyrec("placements", "delete", "cart")
    assert "no placement 'cart'" in whyrec("recommend", "a", "--placement", "cart", code=2).err


def test_a_mailing_gives_each_user_their_arm_and_counts_the_holdout(trained, whyrec, tmp_path):
    whyrec("placements", "set", "mail", "-n", 1, "--wording", "with=Zu {antecedent}: {item}")
    priced = '{"name": "priced", "fields": ["price"], "boosts": [{"where": {"price": 3}, "factor": 2}]}'
    whyrec("placements", "start", "mail", "plain", priced, '{"name": "none", "holdout": true}')
    output = tmp_path / "mail.csv"
    whyrec("recommend", "--all-users", "--placement", "mail", "--arm", "plain", "--output", output)
    assert sum(arm["people"] for arm in whyrec("placements", "results", "mail", "--json").json["arms"]) == 0

    whyrec("recommend", "--all-users", "--placement", "mail", "--output", output)
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert {(row["title"], row["reason"]) for row in rows} <= {(one, f"Zu Apple: {one}") for one in ("Bread", "Cheese")}
    assert {(row["arm"], bool(row["price"])) for row in rows} == {("plain", False), ("priced", True)}
    assert whyrec("recommend", "--user", rows[0]["user"], "--placement", "mail", "--json").json["arm"] == rows[0]["arm"]
    people = [arm["people"] for arm in whyrec("placements", "results", "mail", "--json").json["arms"]]
    assert (sum(people), people[2]) == (40, 40 - len(rows))
    assert whyrec("placements", "end", "mail", "--keep", "priced", "--json").json["fields"] == ["price"]
