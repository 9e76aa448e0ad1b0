"""What a plan will take, for `csilink validate`."""

from simulator.study.planning.memory import peak_bytes, training_drop_bytes
from simulator.study.planning.plan import Plan
from simulator.study.storing.weights_cache import is_cached
from simulator.study.tasks.first_cache import first_cache_headers, in_first_cache
from simulator.threads import thread_count


def describe(plan: Plan) -> list[str]:
    rows = sum(len(case.point.scenario.link.snr_db) for case in plan.cases)
    drops = sorted({case.drops for case in plan.cases})
    span = f"{drops[0]:,}" + (f" to {drops[-1]:,}" if len(drops) > 1 else "")
    lines = [f"{len(plan.points)} point(s), {len(plan.cases)} codec run(s) of {span} test drops, {rows} rows."]
    untrained = [fit for fit in plan.fits.values() if not is_cached(fit.key)]
    first_cache = first_cache_headers() if untrained else {}
    untrained = [fit for fit in untrained if not in_first_cache(fit, first_cache)]
    lines.append(f"To train: {len(untrained) or 'nothing'} ({len(plan.fits) - len(untrained)} cached).")
    lines += [f"  {fit.codec.setting.label}, on {len(fit.splits[0]):,} drops" for fit in untrained]
    lines.append(f"Memory: about {peak_bytes(plan, untrained) / 1e9:.1f} GB on {thread_count()} threads.")
    if untrained:
        megabytes = training_drop_bytes(untrained) / 1e6
        lines.append(f"Training drops: up to {megabytes:,.0f} MB of that, mapped from disk while they are used.")
    return lines + plan.notes
