"""Define ALANS's settings."""

from typing import ClassVar, Literal

from pydantic import Field

from raven_data.families.layouts import Layout
from raven_data.problem import DataError
from raven_data.records import Label
from raven_solvers.settings import Integer, ModelSettings

Curriculum = Literal["in_turn", "perception_first", "none"]
_OF_SHARED = ("width", "crop_size")
_OF_PIXELS = ("network", *_OF_SHARED, "ink_prior", "object_weight", "curriculum")


class AlansSettings(ModelSettings):
    """Holds settings whose defaults follow the authors' code, except `start` and `shift_radius`."""

    compiles: ClassVar[bool] = False  # its shapes change with the layouts of each batch

    perception: Literal["pixels", "labels"] = "pixels"
    """What the reasoner is given: the object CNN's beliefs, or the true objects (ALANS-V)."""
    network: Literal["separate", "shared"] = "separate"
    """A LeNet for each attribute, or one strided CNN with four heads."""
    width: Integer = Field(16, ge=1, le=512)
    """Channels of the shared CNN's first layer."""
    crop_size: Integer = Field(32, ge=8, le=160, multiple_of=8)
    """Side of the shared CNN's crops in pixels. The LeNets take 32."""
    ink_prior: bool = False
    """Start from the belief that a slot is filled if it holds ink."""
    pooling: Literal["product", "mean"] = "product"
    """A grid's type, size and colour: the chance that all its objects agree, or their mean."""

    encoding: Literal["peano", "independent"] = "peano"
    """Value k is the matrix M^k M0, or a free matrix (ALANS-Ind)."""
    shared_matrices: bool = True
    """Number, type, size and colour share their matrices, or each has its own."""
    start: Literal["stable", "random"] = "stable"
    """M0 starts as the identity and M as a scaled rotation; or at random, as the authors' do."""
    start_radius: float = Field(0.8, gt=0, le=2)
    """The scale of that rotation."""
    start_angle: float = Field(1.05, gt=0, lt=3.1416)
    """Its angle, in radians."""
    matrix_rate: float = Field(1.0, gt=0)
    """The matrices' learning rate, as a multiple of train.lr."""

    shift_radius: Integer = Field(2, ge=1, le=4)
    """The longest shift of positions that can be induced. RAVEN has 2; the authors' code has 1."""
    set_ridge: float = Field(0.1, ge=1e-8)
    """λ of the operator for union and difference of positions."""
    weighting: Literal["absolute", "relative"] = "absolute"
    """Operators and values are weighed by softmax(-sharpness * error), or by error^-sharpness."""
    operator_sharpness: float = Field(1e4, gt=0)
    """Gamma, for operators. With absolute weighting, number and position keep the authors' own."""
    decoding_sharpness: float = Field(1e3, gt=0)
    """Beta, for values. With absolute weighting, position keeps the authors' own."""
    error_floor: float = Field(1e-3, gt=0)
    """With relative weighting, errors well below this count alike."""
    score_scale: float = Field(1.0, gt=0)
    """Multiplies the scores, which an attribute can move by ln 2 at most."""

    rule_weight: float = Field(1.0, ge=0)
    """Weight of the auxiliary loss on the rule labels; 0 trains without them."""
    object_weight: float = Field(0.0, ge=0)
    """Weight of direct supervision of perception from object labels; 0 trains without them."""
    curriculum: Curriculum = "in_turn"
    """Stages of equal length: the parts in_turn (8), perception_first (2), or none."""

    def labels_needed(self) -> set[Label]:
        needed: dict[Label, object] = {
            "rules": self.rule_weight,
            "objects": self.perception == "labels" or self.object_weight,
        }
        return {label for label, is_needed in needed.items() if is_needed}

    def labels_to_score(self) -> set[Label]:
        return {"objects"} if self.perception == "labels" else set()

    def reads_pixels(self) -> bool:
        return self.perception == "pixels"

    def check_layout(self, layout: Layout) -> None:
        if not layout.components:
            raise DataError(
                f"ALANS knows the slots and rules of RAVEN's layouts only, but {layout.name} is a "
                "regime of PGM; choose other data or another solver"
            )

    def idle(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        if self.network == "separate":
            idle |= dict.fromkeys(_OF_SHARED, "model.network is separate")
        if self.perception == "labels":
            idle |= dict.fromkeys(_OF_PIXELS, "model.perception is labels")
        if self.start == "random":
            idle |= dict.fromkeys(("start_radius", "start_angle"), "model.start is random")
        if self.encoding == "independent":
            idle |= dict.fromkeys(("start_radius", "start_angle"), "model.encoding is independent")
        if self.weighting == "absolute":
            idle["error_floor"] = "model.weighting is absolute"
        return idle
