"""What a design hands to the likelihood: trials as numbers, and their parameters as nodes."""

from dataclasses import dataclass

from emcpy.arrays import Bools, Floats, Ints
from emcpy.graph.nodes import Nodes
from emcpy.models.base import Model

NO_RESPONSE = -1
ANY_RESPONSE = -2
EVERY_SUBJECT = -1


@dataclass(frozen=True)
class Bounds:
    """Open intervals that natural-scale values must stay in, one entry per distinct node.

    An interval that a node cannot leave, such as (0, inf) after `exp`, has no entry.
    """

    nodes: Nodes
    lower: Floats
    upper: Floats
    subject: Ints  # whom it binds: EVERY_SUBJECT, unless it depends on one subject's covariates
    parameter: tuple[str, ...]  # the model parameter that each entry bounds


@dataclass(frozen=True)
class Probes:
    """Probabilities of a response from `low` to `high`, which the likelihood gives the graph.

    Only one accumulator's win may have a finite `high`, and only a race has ANY_RESPONSE.
    """

    nodes: Nodes  # [probe], from `Graph.inputs`, in ascending order
    cell: Ints
    response: Ints  # an index, or ANY_RESPONSE
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Mixture:
    """A trial's likelihood as `share * density + extra`. A trial with no RT has no density."""

    share: Nodes  # [trial]
    extra: Nodes  # [trial]
    probes: Probes | None


@dataclass(frozen=True)
class MappedTrials:
    """Trials in their input order. Trials of one cell differ only in subject, response and RT."""

    model: Model
    sampled_pars: tuple[str, ...]  # the graph's parameters
    subjects: tuple[str, ...]
    subject: Ints  # [trial], an index into `subjects`
    cell: Ints  # [trial]
    response: Ints  # [trial], an index into the design's responses, or NO_RESPONSE
    rt: Floats  # [trial], NaN without a response, or if its time is not known
    parameters: Nodes  # [cell, accumulator, model parameter]; one accumulator unless a race
    racing: Bools  # [cell, accumulator]
    bounds: Bounds
    mixture: Mixture | None = None  # without one, the likelihood is the density

    @property
    def tasks(self) -> tuple["MappedTrials", ...]:
        return (self,)


@dataclass(frozen=True)
class JointTrials:
    """The trials of several tasks, end to end. Fields mean what they do in `MappedTrials`."""

    sources: tuple[MappedTrials, ...]  # as their own designs bound them
    tasks: tuple[MappedTrials, ...]  # each over the whole graph and all the subjects
    columns: tuple[Ints, ...]  # the sampled parameters of each task
    sampled_pars: tuple[str, ...]
    subjects: tuple[str, ...]
    subject: Ints
    response: Ints  # an index into the tasks' responses, end to end
    rt: Floats
    parameters: Nodes  # flat, since models differ in shape
    racing: Bools  # likewise
    bounds: Bounds


type Trials = MappedTrials | JointTrials
