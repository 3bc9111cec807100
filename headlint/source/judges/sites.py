"""Runs every judge of code over what one run recorded."""

from __future__ import annotations

from collections.abc import Callable

from headlint.source import records, sizes
from headlint.source.events import Log
from headlint.source.execution import Execution
from headlint.source.judges import blame, conflicts, head_sizes, rotary, scales, scrambles, stale, storage
from headlint.source.judges.blame import Substitutions
from headlint.source.judges.evidence import Evidence
from headlint.source.shapes import guesses
from headlint.source.site import Site
from headlint.source.values import Instance, Size

# At most this many faults are found from one entry point, each with the earlier ones repaired.
_MOST_FAULTS = 4
# Substitutions are tried again for each released model, so there they get only this many steps.
_STEPS_FOR_PANEL = 15_000


def judge(
    run: Execution, follow: Callable[[Substitutions], Execution], evidence: Evidence, *, is_top: bool
) -> list[Site]:
    """Return the faulty sites. `follow` runs the same entry point again, with some sizes substituted.

    The run is undone before a rerun, unless it `is_top`: the module's top level, which later runs build on.
    """
    log = run.log
    proven = {one for one in conflicts.attention_scopes(log) if isinstance(one, Instance)}
    compared = [*head_sizes.judge(log), *scales.judge(log, proven), *stale.judge(log)]
    settings = list(rotary.judge(log))
    named = [site for site, _ in storage.judge(log, proven)]
    sites = _with_refusals(compared, run, follow, evidence, is_top=is_top)
    # A size that takes the width adds nothing to a derived head size, or to a failure that is proven.
    is_explained = any(one.holds == "width / heads" or one.fails_at for one in sites)
    lines = {site.span.line for site in sites}
    sites += [*scrambles.judge(log), *settings]
    return sites + [
        site for site in named if site.span.line not in lines and not (site.holds == "width" and is_explained)
    ]


def _with_refusals(
    compared: list[tuple[Site, Size | None]],
    run: Execution,
    follow: Callable[[Substitutions], Execution],
    evidence: Evidence,
    *,
    is_top: bool,
) -> list[Site]:
    """Attach each refusal to the site that causes it, or find that site by substitution."""
    sites, substitutions, done = [site for site, _ in compared], dict(run.substitutions), set[object]()

    def rerun(trying: Substitutions) -> Log:
        trial = follow(trying)
        trial.undo()
        return trial.log

    log = run.log
    for _ in range(_MOST_FAULTS):
        inside = conflicts.attention_scopes(log) | conflicts.likely_attention_scopes(log)
        left = (one for one in guesses.credible(log) if blame.identity(one) not in done)
        if not (refusal := next((one for one in left if conflicts.may_be_attention(one, inside)), None)):
            break
        behind = set(sizes.history(*refusal.sizes))
        resting = guesses.behind(log, *refusal.sizes)
        is_guess = any(one.is_kernel for one in resting)
        known = [
            index
            for index, (site, size) in enumerate(compared)
            if size in behind and site.use != "softmax scale"
        ]
        if refusal.demand == "integer":
            sites += filter(None, [conflicts.not_whole(refusal)])
        elif known:
            sites[known[0]] = conflicts.explained(sites[known[0]], refusal)
        elif resting or not evidence.explains(refusal):
            options = blame.options(refusal)
            if is_guess:
                # A guess is confirmed if one quantity for another makes both sizes the same product.
                options = [one for one in options if one.is_exact and records.powers(one.wrong)]
            if run.log.read_outside:
                options = options[: _STEPS_FOR_PANEL // max(run.work(), 1)]
            found = {id(one): conflicts.site_for(refusal, one, inside) for one in options}
            unexplained = None if is_guess else conflicts.site_for(refusal, None, inside)
            if not is_top:
                run.undo()
            working = blame.tried(refusal, options, log, substitutions, rerun)
            site = conflicts.with_others(found[id(working[0])], working[1:]) if working else unexplained
            sites += [site] if site else []
            if working:
                substitutions |= working[0].substitution
                run, is_top = follow(substitutions), False
                log = run.log
                continue
        # Later refusals of the same sizes follow from this one, and are not reported.
        causes = {one for one in behind if one.record or one.op == "symbol"}
        done.update(
            blame.identity(one)
            for one in log.refusals
            if one is refusal or not causes.isdisjoint(sizes.history(*one.sizes))
        )
    if not is_top and run.substitutions:
        run.undo()
    return sites
