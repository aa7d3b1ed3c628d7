ruleorder: tables_of_study > further_file


rule start_study:
    """Moves an earlier config's tables and figures to `outdated`, before any job can fail."""
    output:
        temp(touch("results/.plan/started/{study}")),
    log:
        "results/logs/studies/{study}/start.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
    priority: 1
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} start_study {wildcards.study:q} --log {log:q}"


rule tables_of_study:
    """Measures a study's runs, and tests its claims."""
    input:
        started="results/.plan/started/{study}",
        runs=jobs.results_of_runs,
        stale=jobs.if_tables_are_stale,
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
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} tables {wildcards.study:q} --log {log:q}"


rule draw_figures:
    """Draws all of a study's figures in one process, in the style of any `matplotlibrc`."""
    input:
        tables="results/{study}/runs.parquet",
        style=jobs.style,
        stale=jobs.if_figures_are_stale,
    output:
        temp(directory("results/.plan/drawn/{study}")),
    log:
        "results/logs/studies/{study}/figures.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} figures {wildcards.study:q} {output:q} --log {log:q}"


rule figures_of_study:
    """Puts one figure in place, with its data, its caption and its stamp."""
    input:
        drawn="results/.plan/drawn/{study}",
        tables="results/{study}/runs.parquet",
        stale=jobs.if_figures_are_stale,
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
        "cp {input.drawn:q}/{wildcards.figure}.* {input.drawn:q}/.{wildcards.figure}.png.stamp"
        ' "$(dirname {output.picture:q})" 2>{log:q}'


rule summary_page:
    """Puts a study's question, runs, verdicts and methods on one page."""
    input:
        tables="results/{study}/runs.parquet",
        pictures=jobs.pictures,
        stale=jobs.if_page_is_stale,
    output:
        report(
            "results/{study}/summary.html",
            caption="../report/summary.rst",
            category="{study}",
            labels={"result": "summary: look into any run"},
        ),
    log:
        "results/logs/studies/{study}/summary.log",
    wildcard_constraints:
        study=jobs.patterns["study"],
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        horseshoe=jobs.launcher,
    shell:
        "{params.horseshoe} summary_page {wildcards.study:q} --log {log:q}"


rule further_file:
    """Lets your own rule ask for a file that only some jobs write: a split, a table, kept weights."""
    input:
        jobs.file_written_with,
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
