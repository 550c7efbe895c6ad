"""The usual names of columns. Each role lists its names, the surest first."""

import re
import unicodedata

Vocabulary = dict[str, list[str]]


def plain(name: str) -> str:
    """A name without case, accents, punctuation, a unit in brackets, or a RecBole type."""
    name = unicodedata.normalize("NFKD", name[:300]).casefold().strip()
    name = re.sub(r":(token|float)(_seq)?$|(?<=\w)\s?[(\[][^()\[\]]*[)\]]$", "", name)
    return "".join(filter(str.isalnum, name.replace("#", "no")))


def _words(words: str) -> list[str]:
    return words.split()


def _joined(stems: str, endings: str) -> list[str]:
    return [stem + ending for stem in stems.split() for ending in endings.split()]


def _ids(stems: str) -> list[str]:
    others = _joined(stems, "ids no nr num number nummer code key uuid guid ref reference token idx hash")
    return _joined(stems, "id") + _joined("id", stems) + others


_SESSIONS = "session gasession basket order invoice transaction receipt cart visit bill playlist"
_SESSIONS += " bestell bestellung rechnungs commande pedido"
_USERS = "user customer visitor client member shopper buyer household reviewer reader listener cust account profile"
_USERS += " userpseudo anonymous kunde kunden cliente usuario utilisateur"
_ITEMS = "item product sku stock movie track song article book film video game news content variant prod"
_ITEMS += " artikel produkt produit producto anime recipe course listing business artist"
_ITEM_IDS = [*_words("itemid productid sku"), *_ids(_ITEMS)]
_ITEM_IDS += _words("productsku itemsku lineitemsku variantsku itemssku itemsid isbn asin ean upc gtin barcode")
_ITEM_WORDS = [word for word in _ITEMS.split() if word not in ("stock", "content", "variant", "artist")]
_ITEM_LISTS = _joined("item product sku article", "s names list idlist") + _words("lineitems orderitems itemspurchased")
TITLES = ["title", *_joined(_ITEMS + " lineitem", "title name"), "titel", "titre", "titulo", "bezeichnung"]
_DESCRIPTIONS = ["description", *_joined("item product", "description desc")]
VAGUE_NAMES = _words("title titel titre titulo description")  # of a page, as well as of an item
ITEM_NAMES = [*TITLES, "artist", *_DESCRIPTIONS]  # they serve as items where there are no ids
_HAPPENINGS = "event order invoice transaction purchase click view visit interaction review rating created session"
_DATES = ["date", *_joined(_HAPPENINGS, "date"), "datum", "bestelldatum", "fecha", "tdat"]

# The cells of a table of baskets that has a column for each item.
MARKED = {*_words("1 1.0 true t yes y x * + ✓ ✔ ja j wahr oui vrai si present")}
UNMARKED = {"", *_words("0 0.0 0.00 false f no n - . ? na n/a nan null none nein falsch non faux absent")}
TOTALS = _words("total all grandtotal sum gesamtergebnis")
STATUSES = ("status", "payment", "cancelled")  # the roles that can call an order off

LOG: Vocabulary = {
    "session": [*_words("sessionid session usersession"), *_ids(_SESSIONS), *_SESSIONS.split(), "sid", "tid"],
    "user": [*_ids(_USERS), *_USERS.split(), "uid", "username", "customeremail", "customername", "email"],
    "item": [*_ITEM_IDS, *_ITEM_WORDS, *_ITEM_LISTS, "iid", "aid", *ITEM_NAMES],
    "time": [
        *_words("timestamp datetime"),
        *_joined(_HAPPENINGS, "timestamp datetime time ts"),
        *_words("time ts unixtime unixtimestamp unixreviewtime epoch timestamputc timeutc"),
        *_joined("timestamp time ts epoch", "s ms us"),
        *_joined("created occurred ordered purchased viewed clicked played rated", "at on"),
        *_words("created when zeit zeitstempel uhrzeit"),
        *_DATES,
    ],
    "date": _DATES,
    "rating": [
        *_words("rating ratings stars starrating"),
        *_joined("book movie user item product review", "rating"),
        *_words("overall score bewertung"),
    ],
    "event": [
        *_joined("event action interaction behavior behaviour activity feedback", "type name"),
        *_words("event action behavior behaviour activity type"),
    ],
    "quantity": _words("quantity qty units itemquantity lineitemquantity quantityordered orderquantity orderqty")
    + _words("menge anzahl quantite cantidad"),
    "title": [*TITLES, *_ITEM_WORDS, *_DESCRIPTIONS],
    "status": _words("linestatus itemstatus orderstatus status orderstate bestellstatus statut estado"),
    "payment": _words("financialstatus paymentstatus refundstatus"),
    "cancelled": _joined("cancelled canceled", "at on date")
    + _words("cancelled canceled iscancelled iscanceled isrefunded"),
    "step": _words("timeframe offset timeoffset offsetms elapsed elapsedms elapsedtime elapsedseconds offsetseconds")
    + _words("seq sequence sequenceno sequencenumber step position pos hitnumber eventindex addtocartorder"),
}

_STOCKS = "stock inventory variantinventory available onhand instock"
STOCK_COUNTS = [*_joined(_STOCKS, "quantity qty level count"), *_joined("quantity qty units", _STOCKS)]
STOCK_COUNTS += _words("stock inventory totalinventory onhand quantity qty bestand lagerbestand voorraad existencias")
SOLD_OUT = _words("soldout issoldout outofstock isoutofstock unavailable ausverkauft")
_YES = "true t yes y x available instock active enabled publish published visible live preorder backorder onbackorder"
_YES += " limitedavailability limited lowstock continue notify shopify wahr ja vrai oui si auflager lieferbar enstock"
_NO = "false f no n unavailable notavailable outofstock notinstock nostock oos soldout inactive disabled discontinued"
_NO += " draft archived private unpublished hidden trash deleted deny falsch nein faux non ausverkauft nichtlieferbar"
ANSWERS = dict.fromkeys(_YES.split(), "1") | dict.fromkeys(_NO.split(), "0")

DETAILS: Vocabulary = {
    "item": [*_ITEM_IDS, "id", *_ITEM_WORDS, "items", "products", "iid", "code", "handle"],
    "title": [*TITLES, "name", *_ITEM_WORDS, "label", *_DESCRIPTIONS],
    "categories": _words("categories category genres genre categoryname productcategory categorycode categoryid")
    + _words("producttype tags class department kategorie categorie categoria"),
    "available": _words("available availability isavailable instock isinstock stockstatus inventorystatus")
    + _words("availabilitystatus availableforsale verfugbar verfugbarkeit lieferbar disponible")
    + STOCK_COUNTS
    + SOLD_OUT,
    "published": _words("active isactive status productstatus poststatus published ispublished enabled productonline"),
    "backorders": _words("backorders backordersallowed allowbackorders variantinventorypolicy inventorypolicy"),
    "tracked": _words("managestock trackinventory variantinventorytracker"),
    "location": _words("location warehouse locationid warehouseid sourcecode"),
    "handle": ["handle"],  # Shopify's product, whose cells are filled on the row of its first variant alone
    "available_until": _words("availableuntil validuntil expires expiresat expiry expirydate expirationdate"),
}
