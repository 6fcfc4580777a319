//! The generations of GPUs, and their encoding formats.

/// An encoding format. An instruction of `Vop1`, `Vop2` or `Vopc` usually has a longer form in `Vop3` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Mfma,
    Smfmac,
    /// An MFMA behind two dwords that name its scales.
    ScaledMfma,
    Ds,
    Global,
    Scratch,
    Flat,
    Buffer,
    TypedBuffer,
    Image,
    Export,
    /// Interpolation from LDS, and the move of a coefficient from there, before gfx11.
    Vintrp,
    VintrpMove,
    /// What took their place: a load of the coefficients, and interpolation from registers.
    Ldsdir,
    Vinterp,
    /// A load with the bit that sends its data to LDS.
    GlobalToLds,
    BufferToLds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Encoding {
    pub format: Format,
    pub number: u16,
}

/// The targets that share a column of the table. It is an index into the columns and the layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Generation {
    Gfx9,
    Gfx90a,
    Gfx94,
    Gfx95,
    Gfx10,
    Gfx11,
    Gfx115,
    Gfx12,
}
