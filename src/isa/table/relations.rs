//! The columns of the table that relate one instruction to another, and those that only a few instructions have.

use crate::isa::{Format, Generation, Opcode};

/// Each column becomes a method of [`Opcode`]. An entry `A B` leads from A to B, and in a symmetric column back too.
macro_rules! relations {
    (
        forms { $($(#[$form_doc:meta])* $form:ident { $($from:ident $to:ident),* $(,)? })* }
        symmetric { $($(#[$mutual_doc:meta])* $mutual:ident { $($a:ident $b:ident),* $(,)? })* }
        sets { $($(#[$set_doc:meta])* $set:ident { $($member:ident)* })* }
    ) => {
        impl Opcode {
            $($(#[$form_doc])* pub fn $form(self) -> Option<Self> {
                match self { $(Self::$from => Some(Self::$to),)* _ => None }
            })*
            $($(#[$mutual_doc])* pub fn $mutual(self) -> Option<Self> {
                match self { $(Self::$a => Some(Self::$b), Self::$b => Some(Self::$a),)* _ => None }
            })*
            $($(#[$set_doc])* pub fn $set(self) -> bool { matches!(self, $(Self::$member)|*) })*
        }
    };
}

relations! {
    forms {
        /// The short form of a multiply-add whose result overwrites its addend.
        accumulating {
            V_FMA_F16 V_FMAC_F16, V_FMA_F32 V_FMAC_F32, V_FMA_F64 V_FMAC_F64, V_DOT2_F32_F16 V_DOT2ACC_F32_F16,
        }
        /// The form for waves of 64, of an instruction that can work on lane masks.
        for_wave64 {
            S_MOV_B32 S_MOV_B64, S_NOT_B32 S_NOT_B64, S_AND_B32 S_AND_B64, S_OR_B32 S_OR_B64, S_XOR_B32 S_XOR_B64,
            S_NAND_B32 S_NAND_B64, S_NOR_B32 S_NOR_B64, S_XNOR_B32 S_XNOR_B64, S_AND_NOT1_B32 S_AND_NOT1_B64,
            S_OR_NOT1_B32 S_OR_NOT1_B64, S_CSELECT_B32 S_CSELECT_B64, S_BCNT1_I32_B32 S_BCNT1_I32_B64,
            S_AND_SAVEEXEC_B32 S_AND_SAVEEXEC_B64, S_OR_SAVEEXEC_B32 S_OR_SAVEEXEC_B64,
            S_AND_NOT0_SAVEEXEC_B32 S_AND_NOT0_SAVEEXEC_B64, S_WQM_B32 S_WQM_B64,
        }
        /// The vector instruction that computes the same float as one with a scalar result.
        on_vgprs {
            S_CEIL_F16 V_CEIL_F16, S_CEIL_F32 V_CEIL_F32, S_FLOOR_F16 V_FLOOR_F16, S_FLOOR_F32 V_FLOOR_F32,
            S_TRUNC_F16 V_TRUNC_F16, S_TRUNC_F32 V_TRUNC_F32, S_RNDNE_F16 V_RNDNE_F16, S_RNDNE_F32 V_RNDNE_F32,
            S_ADD_F16 V_ADD_F16, S_ADD_F32 V_ADD_F32, S_SUB_F16 V_SUB_F16, S_SUB_F32 V_SUB_F32, S_MUL_F16 V_MUL_F16,
            S_MUL_F32 V_MUL_F32, S_MIN_F16 V_MIN_F16, S_MIN_F32 V_MIN_F32, S_MAX_F16 V_MAX_F16, S_MAX_F32 V_MAX_F32,
            S_MINIMUM_F16 V_MINIMUM_F16, S_MINIMUM_F32 V_MINIMUM_F32, S_MAXIMUM_F16 V_MAXIMUM_F16,
            S_MAXIMUM_F32 V_MAXIMUM_F32, S_FMAC_F16 V_FMAC_F16, S_FMAC_F32 V_FMAC_F32, S_FMAAK_F32 V_FMAAK_F32,
            S_FMAMK_F32 V_FMAMK_F32, S_CVT_F32_I32 V_CVT_F32_I32, S_CVT_F32_U32 V_CVT_F32_U32,
            S_CVT_I32_F32 V_CVT_I32_F32, S_CVT_U32_F32 V_CVT_U32_F32, S_CVT_F16_F32 V_CVT_F16_F32,
            S_CVT_F32_F16 V_CVT_F32_F16, S_CVT_PK_RTZ_F16_F32 V_CVT_PK_RTZ_F16_F32, S_CVT_HI_F32_F16 V_CVT_F32_F16,
            V_S_EXP_F16 V_EXP_F16, V_S_EXP_F32 V_EXP_F32, V_S_LOG_F16 V_LOG_F16, V_S_LOG_F32 V_LOG_F32,
            V_S_RCP_F16 V_RCP_F16, V_S_RCP_F32 V_RCP_F32, V_S_RSQ_F16 V_RSQ_F16, V_S_RSQ_F32 V_RSQ_F32,
            V_S_SQRT_F16 V_SQRT_F16, V_S_SQRT_F32 V_SQRT_F32,
        }
    }
    symmetric {
        /// The branch that is taken exactly when this one is not.
        opposite_branch {
            S_CBRANCH_SCC0 S_CBRANCH_SCC1, S_CBRANCH_VCCZ S_CBRANCH_VCCNZ, S_CBRANCH_EXECZ S_CBRANCH_EXECNZ,
        }
        /// A subtraction or a scalar comparison that takes its sources the other way round.
        mirrored {
            V_SUB_F16 V_SUBREV_F16, V_SUB_F32 V_SUBREV_F32, V_SUB_NC_U16 V_SUBREV_NC_U16, V_SUB_NC_U32 V_SUBREV_NC_U32,
            V_SUB_CO_U32 V_SUBREV_CO_U32, V_SUB_CO_CI_U32 V_SUBREV_CO_CI_U32, S_CMP_LT_I32 S_CMP_GT_I32,
            S_CMP_LE_I32 S_CMP_GE_I32, S_CMP_LT_U32 S_CMP_GT_U32, S_CMP_LE_U32 S_CMP_GE_U32, S_CMP_LT_F16 S_CMP_GT_F16,
            S_CMP_LE_F16 S_CMP_GE_F16, S_CMP_NLT_F16 S_CMP_NGT_F16, S_CMP_NLE_F16 S_CMP_NGE_F16,
            S_CMP_LT_F32 S_CMP_GT_F32, S_CMP_LE_F32 S_CMP_GE_F32, S_CMP_NLT_F32 S_CMP_NGT_F32,
            S_CMP_NLE_F32 S_CMP_NGE_F32,
        }
    }
    sets {
        /// Whether it is a scalar comparison whose sources may change places.
        is_symmetric_test {
            S_CMP_EQ_I32 S_CMP_LG_I32 S_CMP_EQ_U32 S_CMP_LG_U32 S_CMP_EQ_U64 S_CMP_LG_U64 S_CMP_EQ_F16 S_CMP_LG_F16
            S_CMP_O_F16 S_CMP_U_F16 S_CMP_NLG_F16 S_CMP_NEQ_F16 S_CMP_EQ_F32 S_CMP_LG_F32 S_CMP_O_F32 S_CMP_U_F32
            S_CMP_NLG_F32 S_CMP_NEQ_F32
        }
        /// Whether it takes DPP, which may act on its second source, as the hardware swaps the two beforehand.
        is_reversed {
            V_SUBREV_F16 V_SUBREV_F32 V_SUBREV_NC_U16 V_SUBREV_NC_U32 V_SUBREV_CO_U32 V_SUBREV_CO_CI_U32 V_LSHLREV_B16
            V_LSHRREV_B16 V_ASHRREV_I16 V_LSHLREV_B32 V_LSHRREV_B32 V_ASHRREV_I32
        }
        swaps_lanes { V_PERMLANE16_SWAP_B32 V_PERMLANE32_SWAP_B32 }
        permutes_lanes { V_PERMLANE16_B32 V_PERMLANEX16_B32 V_PERMLANE64_B32 }
        /// The words that an image instruction's address has beside its coordinates.
        takes_offsets {
            IMAGE_SAMPLE_O IMAGE_SAMPLE_B_O IMAGE_SAMPLE_D_O IMAGE_SAMPLE_L_O IMAGE_SAMPLE_LZ_O IMAGE_SAMPLE_C_O
            IMAGE_SAMPLE_C_B_O IMAGE_SAMPLE_C_D_O IMAGE_SAMPLE_C_L_O IMAGE_SAMPLE_C_LZ_O IMAGE_GATHER4_LZ_O
            IMAGE_GATHER4_C_LZ_O
        }
        takes_bias { IMAGE_SAMPLE_B IMAGE_SAMPLE_B_O IMAGE_SAMPLE_C_B IMAGE_SAMPLE_C_B_O }
        takes_depth {
            IMAGE_SAMPLE_C IMAGE_SAMPLE_C_B IMAGE_SAMPLE_C_D IMAGE_SAMPLE_C_L IMAGE_SAMPLE_C_LZ IMAGE_SAMPLE_C_O
            IMAGE_SAMPLE_C_B_O IMAGE_SAMPLE_C_D_O IMAGE_SAMPLE_C_L_O IMAGE_SAMPLE_C_LZ_O IMAGE_GATHER4_C_LZ
            IMAGE_GATHER4_C_LZ_O
        }
        takes_gradients { IMAGE_SAMPLE_D IMAGE_SAMPLE_C_D IMAGE_SAMPLE_D_O IMAGE_SAMPLE_C_D_O }
        takes_level {
            IMAGE_LOAD_MIP IMAGE_STORE_MIP IMAGE_SAMPLE_L IMAGE_SAMPLE_C_L IMAGE_SAMPLE_L_O IMAGE_SAMPLE_C_L_O
            IMAGE_GATHER4_L
        }
        /// Whether it finds the level of detail from the coordinates of its quad's other lanes.
        takes_derivatives {
            IMAGE_SAMPLE IMAGE_SAMPLE_B IMAGE_SAMPLE_C IMAGE_SAMPLE_C_B IMAGE_SAMPLE_O IMAGE_SAMPLE_B_O IMAGE_SAMPLE_C_O
            IMAGE_SAMPLE_C_B_O IMAGE_GET_LOD
        }
        is_gather { IMAGE_GATHER4_L IMAGE_GATHER4_LZ IMAGE_GATHER4_C_LZ IMAGE_GATHER4_LZ_O IMAGE_GATHER4_C_LZ_O }
    }
}

/// gfx11's number for a vector comparison is its truth table. Its low bits say whether it holds for less, equal and
/// greater, and with floats for unordered. Bit 7 makes it a `v_cmpx`.
impl Opcode {
    const FIRST_INTEGER_TEST: u32 = 48;
    const FIRST_CLASS_TEST: u32 = 125;
    const WRITES_EXEC: u32 = 128;

    fn truth_table(self) -> Option<u32> {
        Generation::Gfx11.column().encoding(self).filter(|it| it.format == Format::Vopc).map(|it| it.number.into())
    }

    fn comparison(number: u32) -> Option<Self> {
        Generation::Gfx11.column().opcode(Format::Vopc, number)
    }

    /// Whether it is a `v_cmp`, whose result is a mask in which the bits of inactive lanes are clear.
    pub fn is_vector_comparison(self) -> bool {
        self.truth_table().is_some_and(|number| number < Self::WRITES_EXEC)
    }

    /// The `v_cmpx` of a `v_cmp`.
    pub fn writing_exec(self) -> Option<Self> {
        Self::comparison(self.truth_table()? | Self::WRITES_EXEC)
    }

    /// The `v_cmp` that is true where this one is false.
    pub fn inverse_comparison(self) -> Option<Self> {
        let number = self.truth_table().filter(|&number| number < Self::FIRST_CLASS_TEST)?;
        Self::comparison(number ^ if number < Self::FIRST_INTEGER_TEST { 0b1111 } else { 0b111 })
    }

    /// [`Info::swapped`](crate::isa::Info::swapped), of an instruction that lacks the trait `commutes`.
    pub(in crate::isa) fn swapped(self) -> Option<Self> {
        match self.truth_table().filter(|number| number % Self::WRITES_EXEC < Self::FIRST_CLASS_TEST) {
            Some(number) => Self::comparison(number & !0b101 | (number & 1) << 2 | number >> 2 & 1),
            None => self.mirrored().or(self.is_symmetric_test().then_some(self)),
        }
    }
}
