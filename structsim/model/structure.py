"""A structure: immutable, with its matrices, its modes and the damage that can be done to it."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator
from scipy import sparse

from structsim.arrays import Array, Sparse, read_only
from structsim.commands.script import Script
from structsim.errors import InputError, within
from structsim.linalg.cholesky import Cholesky, definite_factor, dense_factor, loosest_dof
from structsim.model.alterations import altered_frame, concerned, with_weaker_dampers
from structsim.model.assembly import Assembly, assemble, node_masses
from structsim.model.damage import Damage, DamageOrPattern, spelled_out
from structsim.model.damping import Damping, Rayleigh, proportions
from structsim.model.frame import Frame
from structsim.model.gravity import PDelta, column_p_delta, gravity_forces
from structsim.model.members import geometry
from structsim.model.modes import Basis, Modes, complete_basis, lowest_basis
from structsim.model.names import Names
from structsim.model.places import Places, Shaker, default_sensors
from structsim.settings import Count, OneOrMore, checked, listed

Damages = Annotated[tuple[DamageOrPattern, ...], BeforeValidator(listed)]

_NONE: Mapping[str, Any] = {}

SMALL = 600  # up to this many DOFs, finding every mode at once is the quickest way to any of them
EVERY_MODE = 1000  # DOFs up to which a linear run leaves no mode out
DENSE_LIMIT = 5000  # no dense matrix is formed past this many DOFs
LOW_MODES = 12
_LANCZOS_SHARE = 5  # Lanczos iteration pays for up to one mode in this many


@dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A model of a structure, in SI units. It never changes: every operation returns a new one.

    Make one with a `Builder`, or take one from `structsim.structures`.

    Attributes:
        name: Which reports show.
        damping: The ratio of every mode, or `Rayleigh` damping.
        patterns: The damage that it knows by name.
        locations: The sets of members that damage is reported for, each as numbers in `members`.
        sensors: The places that are read where a simulation names none.
        shakers: Its ways of being forced. The first is used where an excitation names no place.

    Example:
        ```python
        import structsim as ss

        frame = ss.structures.asce()
        damaged = frame.damaged("dp1")
        print(frame.modes(2).frequencies, damaged.modes(2).frequencies)
        M, C, K = damaged.matrices()
        ```
    """

    name: str
    assembly: Assembly
    frame: Frame | None  # None where the structure came as matrices
    names: Names
    damping: Damping
    patterns: Mapping[str, tuple[Damage, ...]]
    locations: Mapping[str, Array]
    sensors: tuple[Places, ...]
    shakers: Mapping[str, Shaker]
    intact: Array  # the share of each member's modulus that is left
    altered: Array  # members whose stiffness changed by more than a factor: swapped, released, cracked and so on
    scale: float = 1.0  # of the whole stiffness, from conditions such as temperature, which are not damage
    scatter: Array | float = 1.0  # the same, for each member
    damping_factors: Array | None = None  # on the damping ratio of each of the lowest modes
    script: Script | None = None  # a converted model that only OpenSees can run; its matrices then give only modes

    @classmethod
    def healthy(
        cls,
        name: str,
        assembly: Assembly,
        frame: Frame | None,
        damping: Damping,
        *,
        groups: Mapping[str, Sequence[str]] = _NONE,
        patterns: Mapping[str, tuple[Damage, ...]] = _NONE,
        locations: Mapping[str, Sequence[str]] = _NONE,
        sensors: Sequence[Places] = (),
        shakers: Mapping[str, Shaker] = _NONE,
    ) -> "Structure":
        """Check a new structure, and fill in the locations and sensors that it does not give."""
        if not len(assembly.dofs):
            raise InputError("the structure cannot move: supports hold every node")
        if not assembly.mass.diagonal().any():
            raise InputError("the structure has no mass that can move; add masses, or give its material a density")
        names = Names(assembly.members, groups)
        structure = cls(
            name=name,
            assembly=assembly,
            frame=frame,
            names=names,
            damping=damping,
            patterns=patterns,
            locations={},
            sensors=tuple(sensors or default_sensors(assembly)),
            shakers=shakers,
            intact=read_only(np.ones(len(assembly.members))),
            altered=read_only(np.zeros(len(assembly.members), bool)),
        )
        for pattern, damages in patterns.items():
            with within(f"pattern {pattern!r}"):
                names.select(member for damage in damages for member in damage.members or ())
        structure = structure.with_locations(locations or names.smallest_groups())
        structure.check_stable()
        return structure

    def fields(self) -> dict[str, Any]:
        """All that describes it."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        """Without its factors and modes, which are quicker to find again than to send."""
        return self.fields()

    def __repr__(self) -> str:
        return f"<Structure {self.name!r}: {self.size} DOF, {len(self.members)} members>"

    @property
    def size(self) -> int:
        """The number of degrees of freedom."""
        return len(self.assembly.dofs)

    @property
    def dofs(self) -> list[tuple[str, str]]:
        """The node and direction of each row of the matrices."""
        return [self.assembly.label(dof) for dof in range(self.size)]

    @property
    def members(self) -> tuple[str, ...]:
        """The names of its beams, trusses and links."""
        return self.assembly.members

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """Each group's name, with its members' names."""
        return {name: tuple(self.members[k] for k in numbers) for name, numbers in self.names.groups.items()}

    @checked
    def with_damping(self, damping: Damping) -> "Structure":
        """The structure with one ratio in every mode, or with Rayleigh damping, in place of all that it was given."""
        frame = self.frame and dataclasses.replace(self.frame, damping=None)
        return dataclasses.replace(self, damping=damping, damping_factors=None, frame=frame)

    @checked
    def with_locations(self, locations: Mapping[str, OneOrMore[str]]) -> "Structure":
        """The structure with its damage reported for these sets of members."""
        found = {}
        for name, members in locations.items():
            with within(f"location {name!r}"):
                found[name] = read_only(self.names.select(members))
        return dataclasses.replace(self, locations=found)

    @checked
    def damages(self, damage: Damages) -> tuple[Damage, ...]:
        """The damages, with patterns spelled out."""
        return spelled_out(damage, self.patterns)

    def damaged(self, damage: Any = (), /, **one: Any) -> "Structure":
        """The structure after some damage. Two losses on one member compound: 0.5 and 0.5 leave a quarter.

        Args:
            damage: A pattern's name, a `Damage`, or a list of them.
            **one: The keys of one more `Damage`, as in `damaged(members="storey-1", loss=0.2)`.
        """
        damages = [*self.damages(damage), Damage(**one)] if one else self.damages(damage)
        intact = self.intact.copy()
        altered = self.altered.copy()
        frame = self.frame
        for item in damages:
            if item.random:
                raise InputError("damage that is drawn at random belongs in a study's scenarios")
            if item.dampers:
                chosen = self.damper_names.select(item.dampers)
                frame = frame and with_weaker_dampers(frame, chosen, item.lost)
                continue
            chosen = self.names.select(item.members or ())
            intact[chosen] *= 1 - item.lost
            if item.change:
                if self.script:
                    raise InputError(f"a model that only OpenSees can run takes a loss, but no {item.change}")
                if frame is None:
                    raise InputError("a structure given as matrices takes a loss, but no swap or release, or the like")
                chosen = concerned(frame, chosen, item)
                frame = altered_frame(frame, chosen, item)
                altered[chosen] |= item.change != "strength_loss"

        if frame and frame.loads and not intact[frame.loads.loaded_members].all():
            raise InputError("a beam with a load cannot lose all its stiffness, since nothing would carry the load")
        reshaped = any(item.change not in (None, "strength_loss", "crack") for item in damages)
        assembly = assemble(frame) if frame and reshaped else self.assembly
        return dataclasses.replace(
            self, intact=read_only(intact), altered=read_only(altered), frame=frame, assembly=assembly
        )

    @property
    def damper_names(self) -> Names:
        """Its dampers, which are named apart from its members."""
        return Names([damper.name for damper in self.frame.dampers] if self.frame else [], {}, "damper")

    @property
    def nonlinear(self) -> bool:
        """Whether it has members that yield, or dampers."""
        return self.yields or (self.frame is not None and bool(self.frame.dampers))

    @cached_property
    def yields(self) -> bool:
        """Whether a member or a link is not linear, or may not be."""
        if self.script:
            return True
        return self.frame is not None and not self.frame.is_linear

    @property
    def has_gravity(self) -> bool:
        """Whether it carries its weight, or loads that come on with gravity."""
        return self.frame is not None and self.frame.gravity

    @property
    def has_given_damping(self) -> bool:
        """Whether its nodes and members have Rayleigh's coefficients of their own."""
        return self.frame is not None and self.frame.damping is not None

    def elastic(self) -> "Structure":
        """The linear structure that `matrices` describes: under any gravity, but without yielding or dampers."""
        if self.frame is None:
            return self
        linear = tuple(member.elastic() for member in self.frame.members)
        return dataclasses.replace(self, frame=dataclasses.replace(self.frame, members=linear, dampers=()))

    @property
    def member_loss(self) -> Array:
        """Each member's loss; NaN where it was altered in another way, such as a swap or a release."""
        return np.where(self.altered, np.nan, 1 - self.intact)

    @property
    def loss(self) -> Array:
        """Each location's largest member loss; NaN where a member was swapped or released."""
        sets = list(self.locations.values())
        if not sets:
            return np.zeros(0)
        starts = np.cumsum([0, *map(len, sets)])[:-1]
        return np.maximum.reduceat(self.member_loss[np.concatenate(sets)], starts)

    def mass_matrix(self) -> Sparse:
        """M, in kg for translations and kg m² for rotations, with rows as in `dofs`."""
        return self.assembly.mass.copy()

    def stiffness_matrix(self) -> Sparse:
        """K, with gravity's P-delta. It is in N/m for translations and N m/rad for rotations."""
        if self.has_gravity:
            return self.elastic_stiffness + self.p_delta.stiffness
        return self.elastic_stiffness

    @property
    def moduli(self) -> Array:
        """Each member's modulus, as a share of its material's."""
        return self.intact * self.scale * self.scatter

    @property
    def elastic_stiffness(self) -> Sparse:
        """K without gravity's P-delta."""
        return self.assembly.stiffness(self.moduli, self.scale)

    @cached_property
    def weight(self) -> Array:
        """The forces of gravity on the DOFs, in N and N m."""
        if not (self.frame and self.frame.gravity):
            return np.zeros(self.size)
        return gravity_forces(self.frame, self.assembly)

    @cached_property
    def sag(self) -> Array:
        """The DOFs' displacements under gravity, to first order, in m and rad."""
        if not self.has_gravity:
            return np.zeros(self.size)
        return self._factored(self.elastic_stiffness).solve(self.weight)

    @cached_property
    def p_delta(self) -> PDelta:
        """The columns that gravity softens."""
        if not (self.frame and (self.frame.gravity or any(member.p_delta for member in self.frame.members))):
            return PDelta(np.zeros(0, int), np.zeros(0), sparse.csr_array((0, self.size)))
        return column_p_delta(self.frame, self.assembly, self.moduli, self.sag)

    @cached_property
    def own_damping(self) -> Sparse | None:
        """The C that came with the matrices, or that given coefficients make. It adds to `damping`."""
        frame = self.frame
        if not (frame and frame.damping):
            return self.assembly.damping
        on_members = self.assembly.stiffness(self.moduli * frame.damping.by_member.sum(axis=1))
        columns = self.p_delta
        leaning = columns._replace(tension=columns.tension * frame.damping.on_tangent[columns.members]).stiffness
        return sparse.csr_array(self.mass_damping + on_members + leaning)

    @property
    def mass_damping(self) -> Sparse:
        """The part of that which given coefficients take from the masses."""
        assert self.frame
        assert self.frame.damping
        by_place = sparse.diags_array(np.repeat(self.frame.damping.by_node, 6))
        motion = self.assembly.motion
        return sparse.csr_array(motion.T @ by_place @ node_masses(self.frame, geometry(self.frame)) @ motion)

    def damping_matrix(self) -> Sparse:
        """C. One ratio in every mode couples all the masses, so that C is full although it is stored as sparse."""
        classical = self.classical_damping()
        return classical if self.own_damping is None else self.own_damping + classical

    def classical_damping(self) -> Sparse:
        """The part of C that `damping` describes."""
        if isinstance(self.damping, Rayleigh):
            a, b = self.rayleigh
            return a * self.assembly.mass + b * self.stiffness_matrix()
        if not self.damping:
            return sparse.csr_array((self.size, self.size))
        if self.size > DENSE_LIMIT:
            raise InputError(
                f"modal damping makes C a full matrix, too large at {self.size} DOF (the limit is {DENSE_LIMIT}); use "
                "Rayleigh damping, or mass_matrix() and stiffness_matrix(). Simulations and modes do not need C"
            )
        modes = self.basis.modes(self.size)
        ratios = self.mode_ratios(len(modes.frequencies))
        roots = (self.assembly.mass @ modes.shapes) * np.sqrt(4 * np.pi * ratios * modes.frequencies)
        return sparse.csr_array(roots @ roots.T)

    def matrices(self) -> tuple[Sparse, Sparse, Sparse]:
        """M, C and K as SciPy sparse arrays, with rows as in `dofs`.

        They are elastic. K includes gravity's P-delta, where there is gravity, and C leaves out the dampers.
        """
        self.check_stable()
        return self.mass_matrix(), self.damping_matrix(), self.stiffness_matrix()

    def modal_damping(self, masses: Array) -> Array:
        """The damping coefficient of modes that have unit stiffness and these masses, besides any C of its own."""
        if isinstance(self.damping, Rayleigh):
            a, b = self.rayleigh
            return a * masses + b
        return 2 * self.mode_ratios(len(masses)) * np.sqrt(masses)

    def mode_ratios(self, count: int) -> Array:
        """The ratios of the lowest modes, where its damping is not Rayleigh's."""
        assert not isinstance(self.damping, Rayleigh)
        ratios = np.full(count, self.damping)
        if self.damping_factors is not None:
            factors = self.damping_factors[:count]
            ratios[: len(factors)] *= factors
        return ratios

    def damping_ratios(self, modes: Modes) -> Array:
        """The ratio that C gives each of its lowest `modes`. Dampers are not in C."""
        omega = 2 * np.pi * modes.frequencies
        ratios = self.modal_damping(omega**-2) * omega / 2
        if self.own_damping is not None:
            ratios += np.einsum("dk,dk->k", modes.shapes, self.own_damping @ modes.shapes) / (2 * omega)
        return ratios

    @cached_property
    def proportional(self) -> tuple[float, float] | None:
        """a and b, where its own C is a M + b K. It is None for any other C."""
        if self.own_damping is None or not self.own_damping.count_nonzero():
            return 0.0, 0.0
        return proportions(self.assembly.mass, self.stiffness_matrix(), self.own_damping)

    @cached_property
    def rayleigh(self) -> tuple[float, float]:
        """The a (1/s) and b (s) of its Rayleigh damping."""
        damping = self.damping
        assert isinstance(damping, Rayleigh)
        if damping.modes is None:
            return damping.coefficients(*damping.frequencies or ())
        frequencies = self.modes(max(damping.modes)).frequencies
        if len(frequencies) < max(damping.modes):
            raise InputError(f"Rayleigh damping names mode {max(damping.modes)}, but there are {len(frequencies)}")
        return damping.coefficients(*(frequencies[mode - 1] for mode in damping.modes))

    @checked
    def modes(self, count: Count = LOW_MODES) -> Modes:
        """The lowest `count` undamped modes, or all of them if there are fewer."""
        return (self.low_basis if count == LOW_MODES else self._basis_with(count)).modes(count)

    @cached_property
    def low_basis(self) -> Basis:
        """The lowest twelve modes, or every mode where that is as quick."""
        return self._basis_with(LOW_MODES)

    def _basis_with(self, count: int) -> Basis:
        if self.size <= SMALL:
            return self.basis
        carried = np.count_nonzero(self.assembly.mass.diagonal())
        if _LANCZOS_SHARE * count < carried:
            return lowest_basis(self.assembly.mass, self.stiffness_matrix(), self.factor, count)
        if self.size > DENSE_LIMIT:
            most = carried // _LANCZOS_SHARE
            raise InputError(f"{count} modes are too many at {self.size} DOF; ask for fewer than {most}")
        return self.basis

    @cached_property
    def basis(self) -> Basis:
        """Every mode."""
        stiffness = self.stiffness_matrix().toarray()
        if dense_factor(stiffness) is None:
            self.check_stable()  # for its message
        return complete_basis(self.assembly.mass.toarray(), stiffness)

    @cached_property
    def factor(self) -> Cholesky:
        """The factors of K. A mechanism has none, and raises InputError."""
        return self._factored(self.stiffness_matrix())

    def check_stable(self) -> None:
        """Raise InputError if it is a mechanism, or buckles under its weight."""
        _ = self.factor

    def _factored(self, stiffness: Sparse) -> Cholesky:
        nodes = self.assembly.dofs // 6
        factor = definite_factor(stiffness, nodes)
        if factor is not None:
            return factor
        loose = loosest_dof(stiffness, nodes)
        if loose is None:
            raise InputError("the structure buckles under its weight" if self.frame else "K has negative stiffness")
        node, direction = self.assembly.label(loose)
        raise InputError(
            f"the structure is a mechanism: nothing holds node {node!r} in {direction}. "
            "Check the supports, releases and lost members around it"
        )

    def digest(self) -> str:
        """A digest of its names and matrices, by which datasets of releases up to 0.2.0 are recognised."""
        assembly = self.assembly
        locations = {name: numbers.tolist() for name, numbers in self.locations.items()}
        named = assembly.nodes, assembly.dofs.tolist(), assembly.floors, self.members, self.names.groups, locations
        content = hashlib.sha256(json.dumps([named, self.damping], default=dict).encode())
        if self.frame and self.nonlinear:
            steel = [(m.material.yield_stress, m.material.hardening, m.section.properties) for m in self.frame.members]
            content.update(json.dumps([steel, self.frame.dampers]).encode())
        uneven = assembly.stiffness(1 + np.arange(len(self.members)) / len(self.members))  # tells the members apart
        own = [] if assembly.damping is None else [assembly.damping]
        for matrix in (assembly.mass, self.stiffness_matrix(), uneven, assembly.motion, *own):
            # Single precision, so that the last digits of another machine's arithmetic do not count.
            content.update(matrix.sorted_indices().data.astype(np.float32).tobytes())
        return content.hexdigest()[:16]
