for study in jobs.studies:

    rule:
        name:
            jobs.rule_name(study, "tables")
        input:
            jobs.markers(study),
            ancient(jobs.datasets(study)),
        output:
            jobs.tables(study),
            report(
                f"results/{study.name}/summary.html",
                caption="../report/summary.rst",
                category=study.name,
                labels={"result": "claims, settings and versions"},
            ),
            stamp=jobs.stamp(study, "tables"),
        log:
            f"results/logs/studies/{study.name}/tables.log",
        localrule: True
        conda:
            "../../envs/cpu.yaml"
        params:
            study=study.name,
        shell:
            jobs.command + " tables {params.study:q} {output.stamp:q} {log:q} 2>&1 | tee {log:q}"
