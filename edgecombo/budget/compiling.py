"""What `compile` reports: the files, how they were checked, and their estimated cost."""

from dataclasses import asdict
from pathlib import Path

from edgecombo.budget.cost import Cost
from edgecombo.budget.devices import find_device
from edgecombo.budget.firmware import estimate_firmware
from edgecombo.budget.tradeoff import firmware_rows
from edgecombo.report.outcome import Outcome, Table
from edgecombo_export.c.folder import compile_model
from edgecombo_runtime.errors import InputError


def compile_and_price(
    model: str, folder: Path, name: str | None, wasm: bool, device: str | None
) -> Outcome:
    budget = find_device(device).budget if device else None
    if budget and not budget.hardware.is_microcontroller:
        raise InputError(
            f"{device} is no microcontroller, and the C is the same for every device: "
            "leave --device out, or see `edgecombo devices`"
        )
    compiled = compile_model(model, folder, name, wasm=wasm)
    kind, agreement = compiled.model.kind, compiled.agreement
    firmware = estimate_firmware(compiled.plan, compiled.model.metadata)
    cost = Cost(kind, compiled.model.size_bytes, None, firmware)
    missed = cost.misses(budget) if budget else []
    columns = ["", "estimate", *([f"budget of {budget.device}"] if budget else [])]
    title = "On a Cortex-M with an FPU. Estimated from counts: nothing was run on one."
    notes = [
        f"Built and run here, the C gave the file's label for {agreement.same_labels:.1%} of "
        f"{agreement.rows:,} made-up {'frames' if kind == 'speech' else 'rows'}."
    ]
    if missed:
        notes.append(f"OVER BUDGET: {'; '.join(missed)}.")
    return Outcome(
        f"Wrote {', '.join(file.name for file in compiled.files)} to {folder}",
        figures={
            "name": compiled.name,
            "files": list(map(str, compiled.files)),
            "estimate": asdict(firmware),
            "same_labels": agreement.same_labels,
            "missed": missed,
        },
        tables=[Table(title, columns, firmware_rows(kind, firmware, budget))],
        notes=notes,
    )
