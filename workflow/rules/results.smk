ruleorder: tables_of_study > further_file


rule tables_of_study:
    """Measures a study's runs, and tests its claims."""
    input:
        jobs.inputs(
            "tables_of_study",
            "{run}/curves.parquet",
            "{run}/predictions.parquet",
            "results/datasets/{dataset}/dataset.json",
        ),
    output:
        "results/{study}/curves.parquet",
        multiext("results/{study}/runs", ".parquet", ".csv"),
        multiext("results/{study}/conditions", ".parquet", ".csv"),
        multiext("results/{study}/claims", ".parquet", ".csv"),
        "results/{study}/summary.txt",
    log:
        "results/logs/studies/{study}/tables.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        jobs.command("tables {wildcards.study:q}")


rule figures_of_study:
    """Draws one figure from a study's tables, in the style of any `matplotlibrc`."""
    input:
        jobs.inputs("figures_of_study", "results/{study}/runs.parquet"),
        jobs.style,
    output:
        picture=report(
            "results/{study}/figures/{figure}.png",
            caption="../report/figure.rst",
            category="{study}",
            labels={"result": "{figure}"},
        ),
        vector="results/{study}/figures/{figure}.pdf",
        data="results/{study}/figures/{figure}.csv",
    log:
        "results/logs/studies/{study}/figure-{figure}.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
        figure=jobs.patterns["figure"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        jobs.command("figures {output.picture:q}")


rule summary_page:
    """Puts a study's question, horseshoe, verdicts and methods on one page."""
    input:
        jobs.inputs(
            "summary_page", "results/{study}/runs.parquet", "results/{study}/figures/horseshoe.png"
        ),
    output:
        report(
            "results/{study}/summary.html",
            caption="../report/summary.rst",
            category="{study}",
            labels={"result": "claims, settings and versions"},
        ),
    log:
        "results/logs/studies/{study}/summary.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        jobs.command("summary_page {output:q}")


rule further_file:
    """Lets your own rule ask for a file that only some jobs write: a split, a table, kept weights."""
    input:
        jobs.written_with,
    output:
        update("results/{further}"),
    log:
        "results/logs/further/{further}.log",
    wildcard_constraints:
        further=jobs.patterns["further"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    shell:
        "test -e {output:q} || (echo 'This config gives no such file.' >{log:q}; false)"
