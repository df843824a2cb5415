"""List every solver by name."""

from raven_solvers.models.alans.presets import ALANS, ALANS_IND, ALANS_V
from raven_solvers.models.baselines.presets import COPINET, OPTIONS_ONLY, SCL, WREN
from raven_solvers.models.johnny.presets import (
    ACT1,
    ACT1_RULES,
    ACT2,
    ACT3,
    ACT4,
    ACT4_STRAW,
    AGGEXC,
)
from raven_solvers.models.len.presets import LEN
from raven_solvers.models.mrnet.presets import MRNET, RS_CNN
from raven_solvers.models.mxgnet.presets import MXGNET
from raven_solvers.models.predrnet.presets import PREDRNET
from raven_solvers.models.rel_base.presets import REL_BASE
from raven_solvers.models.resnet.presets import RESNET, RESNET_DRT
from raven_solvers.models.rs_tran.presets import RS_TRAN
from raven_solvers.models.savir_t.presets import SAVIR_T
from raven_solvers.models.sran.presets import SRAN
from raven_solvers.models.triple_cfn_like.presets import TRIPLE_CFN_LIKE

SOLVERS = {
    solver.name: solver
    for solver in (
        *(ACT1, ACT2, ACT3, ACT4, ACT4_STRAW, AGGEXC, ACT1_RULES),
        RS_TRAN,
        *(PREDRNET, REL_BASE, MRNET, RS_CNN),
        *(ALANS, ALANS_IND, ALANS_V),
        *(SCL, COPINET, WREN, OPTIONS_ONLY),
        *(RESNET, RESNET_DRT, SRAN, SAVIR_T, LEN, MXGNET, TRIPLE_CFN_LIKE),
    )
}
