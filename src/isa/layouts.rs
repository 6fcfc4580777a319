//! Where each field lies in each encoding format of each generation.

use super::layout::Field::*;
use super::layout::{Layout, Layouts, Run, at};
use super::{Format, Generation, Opcode, Special};

impl Generation {
    pub(super) fn layouts(self) -> &'static Layouts {
        [&GFX9, &GFX90A, &GFX94, &GFX94, &GFX10, &GFX11, &GFX11, &GFX12][self as usize]
    }
}

const fn layout(format: Format, dwords: usize, mask: u128, tag: u128, runs: &'static [Run]) -> Layout {
    Layout { format, dwords, mask, tag, runs }
}

const fn but_last(runs: &'static [Run], count: usize) -> &'static [Run] {
    runs.split_at(runs.len() - count).0
}

const fn but_first(runs: &'static [Run]) -> &'static [Run] {
    runs.split_at(1).1
}

#[rustfmt::skip]
const COMMON: &[Layout] = &[
    layout(Format::Vop1, 1, 0xfe00_0000, 0x7e00_0000, &[at(Source0, 8, 0), at(Number, 16, 9), at(Result, 24, 17)]),
    layout(Format::Vopc, 1, 0xfe00_0000, 0x7c00_0000, &[at(Source0, 8, 0), at(Source1, 16, 9), at(Number, 24, 17)]),
    layout(Format::Vop2, 1, 0x8000_0000, 0, &[
        at(Source0, 8, 0), at(Source1, 16, 9), at(Result, 24, 17), at(Number, 30, 25),
    ]),
    layout(Format::Sop1, 1, 0xff80_0000, 0xbe80_0000, &[
        at(Source0, 7, 0), at(Offset, 7, 0), at(Number, 15, 8), at(Result, 22, 16),
    ]),
    layout(Format::Sopc, 1, 0xff80_0000, 0xbf00_0000, &[
        at(Source0, 7, 0), at(Source1, 15, 8), at(Offset, 15, 8), at(Number, 22, 16),
    ]),
    layout(Format::Sopp, 1, 0xff80_0000, 0xbf80_0000, &[at(Offset, 15, 0), at(Number, 22, 16)]),
    layout(Format::Sopk, 1, 0xf000_0000, 0xb000_0000, &[
        at(Offset, 15, 0), at(Result, 22, 16), at(Source0, 22, 16), at(Number, 27, 23),
    ]),
    layout(Format::Sop2, 1, 0xc000_0000, 0x8000_0000, &[
        at(Source0, 7, 0), at(Source1, 15, 8), at(Result, 22, 16), at(Number, 29, 23),
    ]),
];

#[rustfmt::skip]
const VOP3: &[Run] = &[
    at(Result, 7, 0), at(Abs, 10, 8), at(OpSel, 14, 11), at(Carry, 14, 8), at(Clamp, 15, 15), at(Number, 25, 16),
    at(Source0, 40, 32), at(Source1, 49, 41), at(Source2, 58, 50), at(Omod, 60, 59), at(Neg, 63, 61),
];

#[rustfmt::skip]
const VOP3P: &[Run] = &[
    at(Result, 7, 0), at(NegHi, 10, 8), at(OpSel, 13, 11), at(OpSelHi2, 14, 14), at(Clamp, 15, 15), at(Number, 22, 16),
    at(Source0, 40, 32), at(Source1, 49, 41), at(Source2, 58, 50), at(OpSelHi, 60, 59), at(Neg, 63, 61),
];

/// A scalar load has an offset in a register, an immediate one, or both.
#[rustfmt::skip]
const GCN: &[Layout] = {
    const SMEM: &[Run] = &[
        at(Base, 5, 0).dropping(1), at(Result, 12, 6), at(Glc, 16, 16), at(Number, 25, 18), at(Offset, 52, 32),
        at(ScalarOffset, 63, 57),
    ];
    &[
        layout(Format::Vop3p, 2, 0xff80_0000, 0xd380_0000, VOP3P),
        layout(Format::Vop3, 2, 0xfc00_0000, 0xd000_0000, VOP3),
        layout(Format::Smem, 2, 0xfc02_c000, 0xc000_0000, &[
            at(Base, 5, 0).dropping(1), at(Result, 12, 6), at(Glc, 16, 16), at(Number, 25, 18),
            at(ScalarOffset, 38, 32),
        ]),
        layout(Format::Smem, 2, 0xfc02_c000, 0xc002_0000, but_last(SMEM, 1)),
        layout(Format::Smem, 2, 0xfc02_c000, 0xc002_4000, SMEM),
    ]
};

#[rustfmt::skip]
const RDNA: &[Layout] = &[
    layout(Format::Vop3, 2, 0xfc00_0000, 0xd400_0000, VOP3),
    layout(Format::Vop3p, 2, 0xff80_0000, 0xcc00_0000, VOP3P),
    layout(Format::Ds, 2, 0xfc02_0000, 0xd800_0000, &[
        at(Offset, 15, 0), at(Offset1, 15, 8), at(Number, 25, 18), at(Address, 39, 32), at(Data0, 47, 40),
        at(Data1, 55, 48), at(Result, 63, 56),
    ]),
];

#[rustfmt::skip]
const EXPORT: &[Run] = &[
    at(Enabled, 3, 0), at(Offset, 9, 4), at(Done, 11, 11), at(Exported(0), 39, 32), at(Exported(1), 47, 40),
    at(Exported(2), 55, 48), at(Exported(3), 63, 56), at(Compressed, 10, 10), at(Valid, 12, 12),
];

/// The formats that draw before gfx11, with a generation's tags.
const fn older_graphics(export: u128, vintrp: u128) -> [Layout; 3] {
    const MOVE: &[Run] = &[at(Offset1, 1, 0), at(Offset, 15, 8), at(Result, 25, 18)];
    const VINTRP: &[Run] = &[at(Source0, 7, 0), at(Offset, 15, 8), at(Number, 16, 16), at(Result, 25, 18)];
    [
        layout(Format::Export, 2, 0xfc00_0000, export, EXPORT),
        layout(Format::Vintrp, 1, 0xfc02_0000, vintrp, VINTRP),
        layout(Format::VintrpMove, 1, 0xfc03_00fc, vintrp | 2 << 16, MOVE),
    ]
}

#[rustfmt::skip]
const GRAPHICS: &[Layout] = &[
    layout(Format::Export, 2, 0xfc00_3400, 0xf800_0000, but_last(EXPORT, 2)),
    layout(Format::Ldsdir, 1, 0xff00_0000, 0xce00_0000, &[
        at(Result, 7, 0), at(Offset, 15, 8), at(Wait, 19, 16), at(Number, 21, 20), at(SourceWait, 23, 23),
    ]),
    layout(Format::Vinterp, 2, 0xff80_7800, 0xcd00_0000, &[
        at(Result, 7, 0), at(Wait, 10, 8), at(Clamp, 15, 15), at(Number, 22, 16), at(Source0, 40, 32),
        at(Source1, 49, 41), at(Source2, 58, 50), at(Neg, 63, 61),
    ]),
];

#[rustfmt::skip]
const CDNA: &[Layout] = &[
    layout(Format::Mfma, 2, 0xff80_0000, 0xd380_0000, &[
        at(Result, 7, 0).or_agpr(15), at(Cbsz, 10, 8), at(Abid, 14, 11), at(Number, 22, 16),
        at(Source0, 40, 32).or_agpr(59), at(Source1, 49, 41).or_agpr(60), at(Source2, 58, 50).or_agpr(15),
        at(Blgp, 63, 61),
    ]),
    layout(Format::ScaledMfma, 4, 0xff80_7800_e000_0000_ffff_e7ff, 0xd380_0800_0000_0000_d3ac_0000, &[
        at(OpSel, 12, 11), at(Scale(0), 40, 32), at(Scale(1), 49, 41), at(OpSelHi, 60, 59),
        at(Result, 71, 64).or_agpr(79), at(Cbsz, 74, 72), at(Number, 86, 80), at(Source0, 104, 96).or_agpr(123),
        at(Source1, 113, 105).or_agpr(124), at(Source2, 122, 114).or_agpr(79), at(Blgp, 127, 125),
    ]),
    layout(Format::Smfmac, 2, 0xe000_0000_ff80_0000, 0xd380_0000, &[
        at(Result, 7, 0).or_agpr(15), at(Cbsz, 10, 8), at(Abid, 14, 11), at(Number, 22, 16),
        at(Source0, 40, 32).or_agpr(59), at(Source1, 49, 41).or_agpr(60), at(Source2, 58, 50),
    ]),
    layout(Format::Ds, 2, 0xfc01_0000, 0xd800_0000, &[
        at(Offset, 15, 0), at(Offset1, 15, 8), at(Number, 24, 17), at(Address, 39, 32), at(Data0, 47, 40).or_agpr(25),
        at(Data1, 55, 48).or_agpr(25), at(Result, 63, 56).or_agpr(25),
    ]),
];

#[rustfmt::skip]
const GFX9_TO_LDS: &[Layout] = {
    const GLOBAL: &[Run] = &[
        at(Address, 39, 32), at(Offset, 12, 0), at(Glc, 16, 16), at(Slc, 17, 17), at(Number, 24, 18), at(Base, 54, 48),
    ];
    &[
        layout(Format::GlobalToLds, 2, 0x00ff_0000_fe00_e000, 0x007f_0000_dc00_a000, but_last(GLOBAL, 1)),
        layout(Format::GlobalToLds, 2, 0x0080_0000_fe00_e000, 0xdc00_a000, GLOBAL),
        layout(Format::BufferToLds, 2, 0x0080_0000_fe01_0000, 0xe001_0000, &[
            at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Slc, 17, 17),
            at(Number, 24, 18), at(Address, 39, 32), at(Base, 52, 48).dropping(2), at(ScalarOffset, 63, 56),
        ]),
    ]
};

/// Without a null register, a scalar base of 0x7f says that there is none.
#[rustfmt::skip]
const GFX9: Layouts = {
    const FLAT: &[Run] = &[
        at(Address, 39, 32), at(Offset, 12, 0), at(Glc, 16, 16), at(Slc, 17, 17), at(Number, 24, 18), at(Data0, 47, 40),
        at(Result, 63, 56), at(Base, 54, 48),
    ];
    Layouts {
        single: &[COMMON, GCN, GFX9_TO_LDS, &older_graphics(0xc400_0000, 0xd400_0000), &[
            layout(Format::Image, 2, 0xfc03_0001, 0xf000_0000, &[
                at(Channels, 11, 8), at(Unnormalized, 12, 12), at(Glc, 13, 13), at(Layered, 14, 14),
                at(HalfAddress, 15, 15), at(Number, 24, 18), at(Slc, 25, 25), at(Address, 39, 32), at(Data0, 47, 40),
                at(Result, 47, 40), at(Base, 52, 48).dropping(2), at(ScalarOffset, 57, 53).dropping(2),
                at(Halves, 63, 63),
            ]),
            layout(Format::Ds, 2, 0xfe01_0000, 0xd800_0000, &[
                at(Offset, 15, 0), at(Offset1, 15, 8), at(Number, 24, 17), at(Address, 39, 32), at(Data0, 47, 40),
                at(Data1, 55, 48), at(Result, 63, 56),
            ]),
            layout(Format::Flat, 2, 0x0080_0000_fe00_e000, 0xdc00_0000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0x00ff_0000_fe00_e000, 0x007f_0000_dc00_4000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0x0080_0000_fe00_e000, 0xdc00_4000, but_first(FLAT)),
            layout(Format::Global, 2, 0x00ff_0000_fe00_e000, 0x007f_0000_dc00_8000, but_last(FLAT, 1)),
            layout(Format::Global, 2, 0x0080_0000_fe00_e000, 0xdc00_8000, FLAT),
            layout(Format::Buffer, 2, 0x0080_0000_fe01_0000, 0xe000_0000, &[
                at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Slc, 17, 17),
                at(Number, 24, 18), at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40),
                at(Base, 52, 48).dropping(2), at(ScalarOffset, 63, 56),
            ]),
            layout(Format::TypedBuffer, 2, 0x0080_0000_fc00_0000, 0xe800_0000, &[
                at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Number, 18, 15),
                at(DataFormat, 25, 19), at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40),
                at(Base, 52, 48).dropping(2), at(Slc, 54, 54), at(ScalarOffset, 63, 56),
            ]),
        ]],
        long_numbers: [(Format::Vop1, 320), (Format::Vop2, 256), (Format::Vopc, 0)],
        specials: &[(Special::M0, 124), (Special::FlatScratch, 102), (Special::FlatScratchHi, 103)],
        null: None,
        ..GFX10
    }
};

#[rustfmt::skip]
const GFX90A: Layouts = {
    const FLAT: &[Run] = &[
        at(Address, 39, 32), at(Offset, 12, 0), at(Glc, 16, 16), at(Slc, 17, 17), at(Number, 24, 18),
        at(Data0, 47, 40).or_agpr(55), at(Result, 63, 56).or_agpr(55), at(Base, 54, 48),
    ];
    Layouts {
        single: &[COMMON, GCN, CDNA, GFX9_TO_LDS, &[
            layout(Format::Flat, 2, 0xfe00_e000, 0xdc00_0000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0x007f_0000_fe00_e000, 0x007f_0000_dc00_4000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0xfe00_e000, 0xdc00_4000, but_first(FLAT)),
            layout(Format::Global, 2, 0x007f_0000_fe00_e000, 0x007f_0000_dc00_8000, but_last(FLAT, 1)),
            layout(Format::Global, 2, 0xfe00_e000, 0xdc00_8000, FLAT),
            layout(Format::Buffer, 2, 0xfe01_8000, 0xe000_0000, &[
                at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Slc, 17, 17),
                at(Number, 24, 18), at(Address, 39, 32), at(Data0, 47, 40).or_agpr(55), at(Result, 47, 40).or_agpr(55),
                at(Base, 52, 48).dropping(2), at(ScalarOffset, 63, 56),
            ]),
            // LLVM sets two more bits in `buffer_wbl2`.
            layout(Format::Buffer, 2, 0xffff_ffff_fe03_ffff, 0xe000_c000, &[at(Number, 24, 18)]),
        ]],
        ..GFX9
    }
};

#[rustfmt::skip]
const GFX94: Layouts = {
    const BUFFER: &[Run] = &[
        at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Dlc, 15, 15),
        at(Slc, 17, 17), at(Number, 24, 18), at(Address, 39, 32), at(Data0, 47, 40).or_agpr(55),
        at(Result, 47, 40).or_agpr(55), at(Base, 52, 48).dropping(2), at(ScalarOffset, 63, 56),
    ];
    const FLAT: &[Run] = &[
        at(HasAddress, 13, 13), at(Offset, 12, 0), at(Glc, 16, 16), at(Slc, 17, 17), at(Number, 24, 18),
        at(Dlc, 25, 25), at(Address, 39, 32), at(Data0, 47, 40).or_agpr(55), at(Result, 63, 56).or_agpr(55),
        at(Base, 54, 48),
    ];
    Layouts {
        single: &[COMMON, GCN, CDNA, &[
            layout(Format::Flat, 2, 0xfc00_e000, 0xdc00_0000, but_first(but_last(FLAT, 1))),
            layout(Format::Scratch, 2, 0x007f_0000_fc00_c000, 0x007f_0000_dc00_4000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0xfc00_c000, 0xdc00_4000, FLAT),
            layout(Format::Global, 2, 0x007f_0000_fc00_e000, 0x007f_0000_dc00_8000, but_first(but_last(FLAT, 1))),
            layout(Format::Global, 2, 0xfc00_e000, 0xdc00_8000, but_first(FLAT)),
            layout(Format::Buffer, 2, 0xfe01_0000, 0xe000_0000, BUFFER),
            layout(Format::BufferToLds, 2, 0xfe01_0000, 0xe001_0000, BUFFER),
        ]],
        cache_bits: ["sc0", "nt", "sc1"],
        ..GFX9
    }
};

/// A scratch access has a vector address, with a null base; neither, with a base of 0x7f; or a base alone.
#[rustfmt::skip]
const GFX10: Layouts = {
    const BUFFER: &[Run] = &[
        at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Dlc, 15, 15),
        at(Number, 25, 18), at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40), at(Base, 52, 48).dropping(2),
        at(Slc, 54, 54), at(ScalarOffset, 63, 56),
    ];
    const FLAT: &[Run] = &[
        at(Address, 39, 32), at(Offset, 11, 0), at(Dlc, 12, 12), at(Glc, 16, 16), at(Slc, 17, 17), at(Number, 24, 18),
        at(Data0, 47, 40), at(Result, 63, 56), at(Base, 54, 48),
    ];
    Layouts {
        single: &[COMMON, RDNA, &older_graphics(0xf800_0000, 0xc800_0000), &[
            layout(Format::Smem, 2, 0xfc00_0000, 0xf400_0000, &[
                at(Base, 5, 0).dropping(1), at(Result, 12, 6), at(Dlc, 14, 14), at(Glc, 16, 16), at(Number, 25, 18),
                at(Offset, 52, 32), at(ScalarOffset, 63, 57),
            ]),
            layout(Format::Flat, 2, 0x00ff_0000_fe00_e000, 0x007d_0000_dc00_0000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0x00ff_0000_fe00_e000, 0x007d_0000_dc00_4000, but_last(FLAT, 1)),
            layout(Format::Scratch, 2, 0x00ff_0000_fe00_e000, 0x007f_0000_dc00_4000, but_first(but_last(FLAT, 1))),
            layout(Format::Scratch, 2, 0x0080_0000_fe00_e000, 0xdc00_4000, but_first(FLAT)),
            layout(Format::Global, 2, 0x0080_0000_fe00_e000, 0xdc00_8000, FLAT),
            layout(Format::GlobalToLds, 2, 0x0080_0000_fe00_e000, 0xdc00_a000, FLAT),
            layout(Format::Buffer, 2, 0x0080_0000_fc01_0000, 0xe000_0000, BUFFER),
            layout(Format::BufferToLds, 2, 0x0080_0000_fc01_0000, 0xe001_0000, BUFFER),
            layout(Format::TypedBuffer, 2, 0x00a0_0000_fc00_0000, 0xe800_0000, &[
                at(Offset, 11, 0), at(HasAddress, 12, 12), at(HasIndex, 13, 13), at(Glc, 14, 14), at(Dlc, 15, 15),
                at(Number, 18, 16), at(DataFormat, 25, 19), at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40),
                at(Base, 52, 48).dropping(2), at(Slc, 54, 54), at(ScalarOffset, 63, 56),
            ]),
            layout(Format::Image, 2, 0xfc03_8005, 0xf000_0000, &[
                at(Scattered, 1, 1), at(Dimension, 5, 3), at(Dlc, 7, 7), at(Channels, 11, 8), at(Unnormalized, 12, 12),
                at(Glc, 13, 13), at(Number, 24, 18), at(Slc, 25, 25), at(Address, 39, 32), at(Data0, 47, 40),
                at(Result, 47, 40), at(Base, 52, 48).dropping(2), at(ScalarOffset, 57, 53).dropping(2),
                at(HalfAddress, 62, 62), at(Halves, 63, 63), at(MoreAddress(1), 71, 64), at(MoreAddress(2), 79, 72),
                at(MoreAddress(3), 87, 80), at(MoreAddress(4), 95, 88),
            ]),
        ]],
        regular: false,
        high_halves: false,
        compares_first: true,
        dual_numbers: &[],
        specials: &[(Special::M0, 124)],
        null: Some(125),
        ..GFX11
    }
};

#[rustfmt::skip]
const GFX11: Layouts = {
    const FLAT: &[Run] = &[
        at(Offset, 12, 0), at(Dlc, 13, 13), at(Glc, 14, 14), at(Slc, 15, 15), at(Number, 24, 18), at(Address, 39, 32),
        at(Data0, 47, 40), at(Result, 63, 56), at(Base, 54, 48), at(HasAddress, 55, 55),
    ];
    Layouts {
        single: &[COMMON, RDNA, GRAPHICS, &[
            layout(Format::Smem, 2, 0xfc00_0000, 0xf400_0000, &[
                at(Base, 5, 0).dropping(1), at(Result, 12, 6), at(Dlc, 13, 13), at(Glc, 14, 14), at(Number, 25, 18),
                at(Offset, 52, 32), at(ScalarOffset, 63, 57),
            ]),
            layout(Format::Flat, 2, 0x00ff_0000_fc03_0000, 0x007c_0000_dc00_0000, but_last(FLAT, 2)),
            layout(Format::Scratch, 2, 0xfc03_0000, 0xdc01_0000, FLAT),
            layout(Format::Global, 2, 0x0080_0000_fc03_0000, 0xdc02_0000, but_last(FLAT, 1)),
            layout(Format::Buffer, 2, 0x0020_0000_fc00_0000, 0xe000_0000, &[
                at(Offset, 11, 0), at(Slc, 12, 12), at(Dlc, 13, 13), at(Glc, 14, 14), at(Number, 25, 18),
                at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40), at(Base, 52, 48).dropping(2),
                at(HasAddress, 54, 54), at(HasIndex, 55, 55), at(ScalarOffset, 63, 56),
            ]),
            layout(Format::TypedBuffer, 2, 0x0020_0000_fc00_0000, 0xe800_0000, &[
                at(Offset, 11, 0), at(Slc, 12, 12), at(Dlc, 13, 13), at(Glc, 14, 14), at(Number, 18, 15),
                at(DataFormat, 25, 19), at(Address, 39, 32), at(Data0, 47, 40), at(Result, 47, 40),
                at(Base, 52, 48).dropping(2), at(HasAddress, 54, 54), at(HasIndex, 55, 55), at(ScalarOffset, 63, 56),
            ]),
            layout(Format::Image, 2, 0x0060_0000_fc00_8000, 0xf000_0000, &[
                at(Scattered, 0, 0), at(Dimension, 4, 2), at(Unnormalized, 7, 7), at(Channels, 11, 8), at(Slc, 12, 12),
                at(Dlc, 13, 13), at(Glc, 14, 14), at(Halves, 17, 17), at(Number, 25, 18), at(Address, 39, 32),
                at(Data0, 47, 40), at(Result, 47, 40), at(Base, 52, 48).dropping(2),
                at(ScalarOffset, 62, 58).dropping(2), at(MoreAddress(1), 71, 64), at(MoreAddress(2), 79, 72),
                at(MoreAddress(3), 87, 80), at(MoreAddress(4), 95, 88), at(HalfAddress, 16, 16),
            ]),
        ]],
        regular: true,
        high_halves: true,
        compares_first: false,
        cache_bits: ["glc", "slc", "dlc"],
        long_numbers: [(Format::Vop1, 384), (Format::Vop2, 256), (Format::Vopc, 0)],
        dual: [
            layout(Format::Vop2, 2, 0xfc00_0000, 0xc800_0000, &[
                at(Source0, 8, 0), at(Source1, 16, 9), at(Number, 25, 22), at(Result, 63, 56),
            ]),
            layout(Format::Vop2, 2, 0xfc00_0000, 0xc800_0000, &[
                at(Number, 21, 17), at(Source0, 40, 32), at(Source1, 48, 41), at(Result, 55, 49).dropping(1),
            ]),
        ],
        dual_numbers: &[
            (Opcode::V_FMAC_F32, 0), (Opcode::V_FMAAK_F32, 1), (Opcode::V_FMAMK_F32, 2), (Opcode::V_MUL_F32, 3),
            (Opcode::V_ADD_F32, 4), (Opcode::V_SUB_F32, 5), (Opcode::V_SUBREV_F32, 6), (Opcode::V_MUL_DX9_ZERO_F32, 7),
            (Opcode::V_MOV_B32, 8), (Opcode::V_CNDMASK_B32, 9), (Opcode::V_MAX_F32, 10), (Opcode::V_MIN_F32, 11),
            (Opcode::V_DOT2ACC_F32_F16, 12), (Opcode::V_ADD_NC_U32, 16), (Opcode::V_LSHLREV_B32, 17),
            (Opcode::V_AND_B32, 18),
        ],
        specials: &[(Special::M0, 125), (Special::Ttmp7, 115), (Special::Ttmp8, 116), (Special::Ttmp9, 117)],
        null: Some(124),
    }
};

#[rustfmt::skip]
const GFX12: Layouts = {
    const FLAT: &[Run] = &[
        at(Number, 21, 14), at(Result, 39, 32), at(Scope, 51, 50), at(Temporal, 54, 52), at(Data0, 62, 55),
        at(Address, 71, 64), at(Offset, 95, 72), at(Base, 6, 0), at(HasAddress, 49, 49),
    ];
    const BUFFER: &[Run] = &[
        at(ScalarOffset, 6, 0), at(Number, 21, 14), at(Data0, 39, 32), at(Result, 39, 32), at(Base, 49, 41),
        at(Scope, 51, 50), at(Temporal, 54, 52), at(HasAddress, 62, 62), at(HasIndex, 63, 63), at(Address, 71, 64),
        at(Offset, 95, 72), at(DataFormat, 61, 55),
    ];
    Layouts {
        single: &[COMMON, RDNA, GRAPHICS, &[
            layout(Format::Smem, 2, 0xfc00_0000, 0xf400_0000, &[
                at(Base, 5, 0).dropping(1), at(Result, 12, 6), at(Number, 18, 13), at(Scope, 22, 21),
                at(Temporal, 24, 23), at(Offset, 55, 32), at(ScalarOffset, 63, 57),
            ]),
            layout(Format::Flat, 3, 0xff00_007f, 0xec00_007c, but_last(FLAT, 2)),
            layout(Format::Scratch, 3, 0xff00_0000, 0xed00_0000, FLAT),
            layout(Format::Global, 3, 0xff00_0000, 0xee00_0000, but_last(FLAT, 1)),
            layout(Format::Buffer, 3, 0x3f80_0000_fc40_0000, 0x0080_0000_c400_0000, but_last(BUFFER, 1)),
            layout(Format::TypedBuffer, 3, 0xfc40_0000, 0xc400_0000, BUFFER),
            layout(Format::Image, 3, 0x0080_0000_fc00_0010, 0xd000_0000, &[
                at(Dimension, 2, 0), at(Halves, 5, 5), at(Number, 21, 14), at(Channels, 25, 22), at(Data0, 39, 32),
                at(Result, 39, 32), at(Base, 49, 41), at(Scope, 51, 50), at(Temporal, 54, 52),
                at(MoreAddress(4), 63, 56), at(Address, 71, 64), at(MoreAddress(1), 79, 72), at(MoreAddress(2), 87, 80),
                at(MoreAddress(3), 95, 88), at(HalfAddress, 6, 6),
            ]),
            layout(Format::Image, 3, 0x0000_0100_fc00_0018, 0xe400_0000, &[
                at(Dimension, 2, 0), at(Halves, 5, 5), at(Unnormalized, 13, 13), at(Number, 21, 14),
                at(Channels, 25, 22), at(Result, 39, 32), at(Base, 49, 41), at(Scope, 51, 50), at(Temporal, 54, 52),
                at(ScalarOffset, 63, 55), at(Address, 71, 64), at(MoreAddress(1), 79, 72), at(MoreAddress(2), 87, 80),
                at(MoreAddress(3), 95, 88), at(HalfAddress, 6, 6),
            ]),
        ]],
        regular: false,
        ..GFX11
    }
};
