# datasets -> training -> tables -> figures. A file's name holds a hash of all that determines it,
# so what exists is up to date. horseshoe.plan works out the names.
from horseshoe.plan.workflow import Jobs

jobs = Jobs(workflow, config)


report: "../report/workflow.rst"


include: "datasets.smk"
include: "training.smk"
include: "tables.smk"
include: "figures.smk"


onstart:
    jobs.start()


onsuccess:
    jobs.succeed()


onerror:
    jobs.fail()
