"""Lists a command's options in groups, with the common ones first."""

import click

# For each command with many options, those that most of its runs have.
_COMMON = {
    "config": "granularity edit gui out",
    "quantize": "data scale bits out",
    "eval": "data scale bits config",
    "sweep": "data scale bits max-loss part out",
    "search": "data scale max-loss objective out report",
    "finetune": "data scale weight-bits activation-bits minutes objective out",
    "export": "data scale bits format out",
    "generate": "data scale bits part board multipliers language out",
    "verify": "samples simulator data",
    "run": "data port simulate samples",
    "backprop": "data scale precision out emit",
    "rules": "label-column out apply emit",
}
_GROUPS = {
    "Model": "weights outputs input-shape stream",
    "Samples": "data labels label-column scale offset classes calibration test test-data test-labels seed",
    "Quantization": "bits weight-bits activation-bits precision config method scaling output input-range raw-input "
    "pixel-bits like per-layer arithmetic weights-only",
    "Accuracy": "max-loss metric",
    "Training": "steps front hidden epochs momentum terms tolerance bags",
    "Memory layout": "order pack banks bias-as-weight pad-depth single-image radix sfixed values flat vectors",
    "Hardware": "architecture part clock-mhz multipliers rate latency memory reloadable blocks units lanes",
    "Ports and packaging": "name stream-width bus-clock package hop source video pixels-per-cycle",
}


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.name not in _COMMON:
            super().format_options(ctx, formatter)
            return
        rows = {
            option.opts[-1].removeprefix("--"): row
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (row := option.get_help_record(ctx))
        }
        groups = {"Common options": _COMMON[self.name]} | _GROUPS | {"Other options": " ".join(rows)}
        if self.name == "backprop":  # Its --rate is a learning rate.
            groups["Training"] += " rate"
        for title, names in groups.items():
            if found := [rows.pop(name) for name in names.split() if name in rows]:
                with formatter.section(title):
                    formatter.write_dl(found)
