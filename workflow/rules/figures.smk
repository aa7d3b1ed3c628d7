for study in jobs.studies:
    tables = jobs.stamp(study, "tables")

    rule:
        name:
            jobs.rule_name(study, "figures")
        input:
            # Copying a folder scrambles its times, which must not count for current tables.
            ancient(tables) if jobs.is_current(study) else tables,
        output:
            [
                report(
                    path,
                    caption=f"../report/{name}.rst",
                    category=study.name,
                    labels={"result": name.replace("_", " ")},
                )
                for name, path in jobs.figures(study, "png").items()
            ],
            jobs.figures(study, "pdf").values(),
            stamp=jobs.stamp(study, "figures"),
        log:
            f"results/logs/studies/{study.name}/figures.log",
        localrule: True
        conda:
            "../../envs/cpu.yaml"
        params:
            study=study.name,
        shell:
            jobs.command + " figures {params.study:q} {output.stamp:q} {log:q} 2>&1 | tee {log:q}"
