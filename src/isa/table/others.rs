//! The instructions that gfx11 lacks. Each generation's column says which of them it has.

use super::*;

instructions! {
    after memory::END;

    // Before gfx11.
    Sopc "<- b32; immediate nibble" { S_SET_GPR_IDX_ON }
    Sopp "<-" { S_SET_GPR_IDX_OFF }
    Vintrp "f32 <- coefficient v:f32 coefficient; nodpp attribute interpolates" { V_INTERP_P1_F32 }
    Vintrp "f32 <- coefficient v:f32 =v:f32; nodpp attribute interpolates" { V_INTERP_P2_LDS_F32 }
    VintrpMove "f32 <- coefficient; nodpp attribute interpolates" { V_INTERP_MOV_F32 }
    Smem "b64 <-" { S_MEMTIME, S_MEMREALTIME }
    Buffer "<-" { BUFFER_WBINVL1, BUFFER_WBINVL1_VOL }
    Vop2 "b16 <- b16 b16; saturates" { V_SUBREV_NC_U16 }
    Vop2 "f32 <- f32 f32 =v:f32; commutes" { V_MAC_F32 }
    Vop2 "f32 <- f32 k:f32 v:f32; short nodpp" { V_MADMK_F32 }
    Vop2 "f32 <- f32 v:f32 k:f32; commutes short nodpp" { V_MADAK_F32 }
    Vop2 "f16 <- f16 f16 =v:f16; commutes" { V_MAC_F16 }
    Vop2 "f16 <- f16 k:f16 v:f16; short nodpp" { V_MADMK_F16 }
    Vop2 "f16 <- f16 v:f16 k:f16; commutes short nodpp" { V_MADAK_F16 }
    Vop2 "b32 <- b32 b32 =v:b32; commutes short dot" { V_DOT4C_I32_I8, V_DOT2C_I32_I16, V_DOT8C_I32_I4 }
    Vop3 "f32 <- f32 f32 f32; commutes" { V_MAD_F32 }
    Vop3 "f16 <- f16 f16 f16; commutes" { V_MAD_F16, V_MAD_LEGACY_F16, V_FMA_LEGACY_F16 }
    Vop3 "b16 <- b16 b16 b16; commutes saturates" { V_MAD_LEGACY_U16, V_MAD_LEGACY_I16 }
    Vop3p "b32 <- b32 b32 b32; saturates nodpp commutes dot" { V_DOT4_I32_I8, V_DOT8_I32_I4 }
    Vop3p "b32 <- pki16 pki16 b32; saturates nodpp commutes dot" { V_DOT2_I32_I16, V_DOT2_U32_U16 }
    Vop3p "f32 <- n:f32 n:f32 n:f32; commutes mixed" { V_MAD_MIX_F32 }
    Vop3p "f16 <- n:f32 n:f32 n:f32; commutes mixed" { V_MAD_MIXLO_F16, V_MAD_MIXHI_F16 }
    Global "<- b64 m0 s:b64?" {
        GLOBAL_LOAD_LDS_U8, GLOBAL_LOAD_LDS_I8, GLOBAL_LOAD_LDS_U16, GLOBAL_LOAD_LDS_I16, GLOBAL_LOAD_LDS_B32,
        GLOBAL_LOAD_LDS_B96, GLOBAL_LOAD_LDS_B128,
    }
    Buffer "<- m0 b32? s:b128 i:b32" {
        BUFFER_LOAD_LDS_U8, BUFFER_LOAD_LDS_I8, BUFFER_LOAD_LDS_U16, BUFFER_LOAD_LDS_I16, BUFFER_LOAD_LDS_B32,
        BUFFER_LOAD_LDS_B96, BUFFER_LOAD_LDS_B128,
    }

    // Atomics on doubles, and on pairs of 16-bit floats.
    Global "b64? <- b64 b64 s:b64?" { GLOBAL_ATOMIC_ADD_F64, GLOBAL_ATOMIC_MIN_F64, GLOBAL_ATOMIC_MAX_F64 }
    Flat "b64? <- b64 b64" { FLAT_ATOMIC_ADD_F64, FLAT_ATOMIC_MIN_F64, FLAT_ATOMIC_MAX_F64 }
    Buffer "b64? <- b64 b32? s:b128 i:b32" { BUFFER_ATOMIC_ADD_F64, BUFFER_ATOMIC_MIN_F64, BUFFER_ATOMIC_MAX_F64 }
    Global "b32? <- b64 b32 s:b64?" { GLOBAL_ATOMIC_PK_ADD_F16, GLOBAL_ATOMIC_PK_ADD_BF16 }
    Flat "b32? <- b64 b32" { FLAT_ATOMIC_PK_ADD_F16, FLAT_ATOMIC_PK_ADD_BF16 }
    Buffer "b32? <- b32 b32? s:b128 i:b32" { BUFFER_ATOMIC_PK_ADD_F16, BUFFER_ATOMIC_PK_ADD_BF16 }
    Ds "<- b32 b64" { DS_ADD_F64 }
    Ds "b64 <- b32 b64" { DS_ADD_RTN_F64 }
    Ds "<- b32 b32" { DS_PK_ADD_F16, DS_PK_ADD_BF16 }
    Ds "b32 <- b32 b32" { DS_PK_ADD_RTN_F16, DS_PK_ADD_RTN_BF16 }

    // 8-bit floats. gfx942's have the same mnemonics as the others, and other formats.
    Vop1 "f32 <- b32; plain nodpp unpacks" { V_CVT_F32_FP8, V_CVT_F32_BF8, V_CVT_F32_FP8_FNUZ, V_CVT_F32_BF8_FNUZ }
    Vop1 "pkf32 <- b16; plain nodpp unpacks" {
        V_CVT_PK_F32_FP8, V_CVT_PK_F32_BF8, V_CVT_PK_F32_FP8_FNUZ, V_CVT_PK_F32_BF8_FNUZ,
    }
    Vop3 "b16 <- f32 f32; nodpp" { V_CVT_PK_FP8_F32, V_CVT_PK_BF8_F32, V_CVT_PK_FP8_FNUZ_F32, V_CVT_PK_BF8_FNUZ_F32 }
    Vop3 "b32 <- f32 b32 =v:b32; nodpp inserts" {
        V_CVT_SR_FP8_F32, V_CVT_SR_BF8_F32, V_CVT_SR_FP8_FNUZ_F32, V_CVT_SR_BF8_FNUZ_F32,
    }
    Vop3p "f32 <- b32 b32 f32; plain nodpp dot" {
        V_DOT4_F32_BF8_BF8, V_DOT4_F32_BF8_FP8, V_DOT4_F32_FP8_BF8, V_DOT4_F32_FP8_FP8,
    }

    // gfx950.
    Vop1 "b32 <- b32" { V_PRNG_B32 }
    Vop1 "f32 <- bf16" { V_CVT_F32_BF16 }
    Vop1 "b32 =v:b32 <- v:b32 =v:b32; short nodpp" { V_PERMLANE16_SWAP_B32, V_PERMLANE32_SWAP_B32 }
    Vop2 "f32 <- pkbf16 pkbf16 =v:f32; commutes short dot" { V_DOT2C_F32_BF16 }
    Vop3 "b32 <- b32 b32 b32; table" { V_BITOP3_B32 }
    Vop3 "b16 <- b16 b16 b16; table" { V_BITOP3_B16 }
    Vop3 "b16 <- b32 b32 b32" { V_ASHR_PK_I8_I32, V_ASHR_PK_U8_I32 }
    Vop3 "pkf16 <- f32 f32" { V_CVT_PK_F16_F32 }
    Vop3 "pkbf16 <- f32 f32; plain" { V_CVT_PK_BF16_F32 }
    Vop3p "pkf16 <- pkf16 pkf16 pkf16; commutes nodpp" { V_PK_MINIMUM3_F16, V_PK_MAXIMUM3_F16 }

    // CDNA.
    Buffer "<-" { BUFFER_INVL2 }
    Buffer "<-; scoped" { BUFFER_WBL2, BUFFER_INV }
    Vop1 "b64 <- b64" { V_MOV_B64 }
    Vop1 "a:b32 <- a:b32; short nodpp" { V_ACCVGPR_MOV_B32 }
    Vop2 "f64 <- f64 f64 =v:f64; commutes" { V_FMAC_F64 }
    Vop3 "b64 <- b64 b32 b64" { V_LSHL_ADD_U64 }
    Vop3p "b32 <- a:b32; nodpp" { V_ACCVGPR_READ_B32 }
    Vop3p "a:b32 <- n:b32; nodpp" { V_ACCVGPR_WRITE_B32 }
    Vop3p "pkf32 <- pkf32 pkf32 pkf32; commutes nodpp" { V_PK_FMA_F32 }
    Vop3p "pkf32 <- pkf32 pkf32; commutes nodpp" { V_PK_ADD_F32, V_PK_MUL_F32 }
    Vop3p "pki32 <- pki32 pki32; nodpp" { V_PK_MOV_B32 }

    // gfx12, and for scalar floats gfx1150 too.
    Sop1 "<- l:b32; barrier" { S_BARRIER_SIGNAL }
    Sopp "<-; signed barrier" { S_BARRIER_WAIT }
    Sopp "<-; immediate hint" {
        S_WAIT_LOADCNT, S_WAIT_STORECNT, S_WAIT_SAMPLECNT, S_WAIT_BVHCNT, S_WAIT_EXPCNT, S_WAIT_DSCNT, S_WAIT_KMCNT,
        S_WAIT_LOADCNT_DSCNT, S_WAIT_STORECNT_DSCNT,
    }
    Sop1 "f32 <- f32" { S_CEIL_F32, S_FLOOR_F32, S_TRUNC_F32, S_RNDNE_F32 }
    Sop1 "f16 <- f16" { S_CEIL_F16, S_FLOOR_F16, S_TRUNC_F16, S_RNDNE_F16 }
    Sop1 "f32 <- b32" { S_CVT_F32_I32, S_CVT_F32_U32, S_CVT_HI_F32_F16 }
    Sop1 "b32 <- f32" { S_CVT_I32_F32, S_CVT_U32_F32 }
    Sop1 "f16 <- f32" { S_CVT_F16_F32 }
    Sop1 "f32 <- f16" { S_CVT_F32_F16 }
    Sop2 "f32 <- f32 f32; commutes" { S_ADD_F32, S_MUL_F32, S_MIN_F32, S_MAX_F32, S_MINIMUM_F32, S_MAXIMUM_F32 }
    Sop2 "f16 <- f16 f16; commutes" { S_ADD_F16, S_MUL_F16, S_MIN_F16, S_MAX_F16, S_MINIMUM_F16, S_MAXIMUM_F16 }
    Sop2 "f32 <- f32 f32" { S_SUB_F32 }
    Sop2 "f16 <- f16 f16" { S_SUB_F16 }
    Sop2 "f32 <- f32 f32 =s:f32; commutes" { S_FMAC_F32 }
    Sop2 "f16 <- f16 f16 =s:f16; commutes" { S_FMAC_F16 }
    Sop2 "f32 <- f32 f32 k:f32; commutes" { S_FMAAK_F32 }
    Sop2 "f32 <- f32 k:f32 f32" { S_FMAMK_F32 }
    Sop2 "pkf16 <- f32 f32" { S_CVT_PK_RTZ_F16_F32 }
    Sop2 "b64 <- b64 b64; commutes" { S_ADD_NC_U64, S_MUL_U64 }
    Sop2 "b64 <- b64 b64" { S_SUB_NC_U64 }
    Sopc "scc <- f32 f32" {
        S_CMP_LT_F32, S_CMP_EQ_F32, S_CMP_LE_F32, S_CMP_GT_F32, S_CMP_LG_F32, S_CMP_GE_F32, S_CMP_O_F32, S_CMP_U_F32,
        S_CMP_NGE_F32, S_CMP_NLG_F32, S_CMP_NGT_F32, S_CMP_NLE_F32, S_CMP_NEQ_F32, S_CMP_NLT_F32,
    }
    Sopc "scc <- f16 f16" {
        S_CMP_LT_F16, S_CMP_EQ_F16, S_CMP_LE_F16, S_CMP_GT_F16, S_CMP_LG_F16, S_CMP_GE_F16, S_CMP_O_F16, S_CMP_U_F16,
        S_CMP_NGE_F16, S_CMP_NLG_F16, S_CMP_NGT_F16, S_CMP_NLE_F16, S_CMP_NEQ_F16, S_CMP_NLT_F16,
    }
    Smem "b32 <- b64 b32?" { S_LOAD_I8, S_LOAD_U8, S_LOAD_I16, S_LOAD_U16 }
    Smem "b96 <- b64 b32?" { S_LOAD_B96 }
    Smem "b32 <- b128 b32?" { S_BUFFER_LOAD_I8, S_BUFFER_LOAD_U8, S_BUFFER_LOAD_I16, S_BUFFER_LOAD_U16 }
    Smem "b96 <- b128 b32?" { S_BUFFER_LOAD_B96 }
    Global "<-; scoped" { GLOBAL_INV, GLOBAL_WB, GLOBAL_WBINV }
    Vop3 "s:f32 <- c:f32; transcendental nodpp" { V_S_EXP_F32, V_S_LOG_F32, V_S_RCP_F32, V_S_RSQ_F32, V_S_SQRT_F32 }
    Vop3 "s:f16 <- c:f16; transcendental nodpp" { V_S_EXP_F16, V_S_LOG_F16, V_S_RCP_F16, V_S_RSQ_F16, V_S_SQRT_F16 }
    Vop3 "f16 <- f16 f16; commutes" { V_MINIMUM_F16, V_MAXIMUM_F16 }
    Vop3 "f32 <- f32 f32; commutes" { V_MINIMUM_F32, V_MAXIMUM_F32 }
    Vop3 "f64 <- f64 f64; commutes" { V_MINIMUM_F64, V_MAXIMUM_F64 }
    Vop3 "f32 <- f32 f32 f32; commutes" { V_MINIMUM3_F32, V_MAXIMUM3_F32 }
    Vop3 "f16 <- f16 f16 f16; commutes" { V_MINIMUM3_F16, V_MAXIMUM3_F16 }
    Vop3p "pkf16 <- pkf16 pkf16; commutes nodpp" { V_PK_MINIMUM_F16, V_PK_MAXIMUM_F16 }
}
