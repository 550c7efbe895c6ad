"""The six methods that Feremans and Goethals compare: each is a miner with the strategy of its authors."""

from whyrec.methods.method import Method, MethodSettings
from whyrec.miners import ar, ibcf, lin, mob, rudin, sr
from whyrec.miners.settings import History
from whyrec.rfer.strategy import DefaultRules, Ranking


class Ar(ar.ArSettings, MethodSettings):
    history: History = 1


class Sr(sr.SrSettings, MethodSettings):
    history: History = 1


class Ibcf(ibcf.IbcfSettings, MethodSettings):
    ranking: Ranking = "sum"


class Mob(mob.MobSettings, MethodSettings):
    history: History = "rule"
    ranking: Ranking = "longest"


class Lin(lin.LinSettings, MethodSettings):
    pass


class Rudin(rudin.RudinSettings, MethodSettings):
    default_rules: DefaultRules = "complete"


AR = Method("ar", "What goes with the last item.", Ar, ar)
SR = Method("sr", "What follows the last item. It needs ordered data.", Sr, sr, counts_later_items=True)
IBCF = Method("ibcf", "The sum of cosine similarities to the history's items.", Ibcf, ibcf)
MOB = Method("mob", "The longest rule on the last items, with a minimum support for each item.", Mob, mob)
LIN = Method("lin", "The most confident rule, with a support that adapts to each consequent.", Lin, lin)
RUDIN = Method("rudin", "The most confident frequent rule, then popular items.", Rudin, rudin)
