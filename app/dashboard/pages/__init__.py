"""One module for each group of pages."""

from whyrec.dashboard.pages import data, evaluations, jobs, models, rules, sign_in, training, trying

# The last one answers whatever the others do not.
ROUTERS = (
    trying.router,
    rules.router,
    rules.admin,
    data.router,
    training.router,
    jobs.router,
    models.router,
    models.admin,
    evaluations.router,
    evaluations.admin,
    sign_in.router,
)
