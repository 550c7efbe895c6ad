"""One module for each group of pages."""

from whyrec.dashboard.pages import (
    data,
    erasures,
    evaluations,
    items,
    jobs,
    models,
    rules,
    schedules,
    sign_in,
    training,
    trying,
)

# The last one answers whatever the others do not.
ROUTERS = (
    trying.router,
    trying.admin,
    rules.router,
    rules.admin,
    items.router,
    items.writing,
    data.router,
    training.router,
    jobs.router,
    models.router,
    models.admin,
    evaluations.router,
    evaluations.admin,
    schedules.router,
    erasures.router,
    sign_in.router,
)
