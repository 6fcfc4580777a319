//! The load and store vectoriser and legaliser: merges neighbours, and splits what one instruction cannot move.

use cranelift_entity::SecondaryMap;

use crate::ir::{Access, Dimension, ImageAction, Kind, Promises, Space, Value, Width};
use crate::optimiser::analysis::{Analyses, MemoryLocation};
use crate::optimiser::body::{Action, Body, Effect, Values};

/// How many groups of neighbours may be growing at once, and how many accesses each may have.
const MOST_GROUPS: usize = 32;
const MOST_MEMBERS: usize = 256;

/// It leaves replacements to be carried out.
pub fn shape_accesses(body: &mut Body, analyses: &Analyses, merge: bool) -> bool {
    let uniformity = analyses.uniformity(body);
    let mut used = body.table(false);
    body.blocks.values().flat_map(|data| data.uses()).for_each(|value| used[value] = true);
    body.live_nodes().into_iter().flat_map(|value| body.operands(value)).for_each(|&value| used[value] = true);
    for block in body.blocks.keys() {
        let mut effects = std::mem::take(&mut body.blocks[block].effects);
        for effect in &mut effects {
            effect.scalar &= !effect.operands.iter().any(|&value| uniformity.is_divergent(value));
        }
        let mut placed: Vec<(usize, Effect)> = Vec::with_capacity(effects.len());
        for members in group(body, &effects, merge) {
            match effects[members[0].0].action {
                Action::Inst(Kind::Load(_) | Kind::Store(_)) => emit(body, &effects, &members, &used, &mut placed),
                _ => placed.push((members[0].0, drop_unused_channels(effects[members[0].0].clone(), &used))),
            }
        }
        placed.sort_by_key(|&(position, _)| position);
        body.blocks[block].effects = placed.into_iter().map(|(_, effect)| effect).collect();
    }
    true
}

fn drop_unused_channels(mut effect: Effect, used: &SecondaryMap<Value, bool>) -> Effect {
    if let Some(mut op) = effect.image().filter(|op| effect.only_reads() && op.action != ImageAction::Gather) {
        let channels = (0..4).map(|index| 1 << index).filter(|channel| op.channels & channel != 0);
        let kept: u8 =
            channels.zip(&effect.results).filter(|&(_, &result)| used[result]).map(|(channel, _)| channel).sum();
        // Texels are read from the first channel on.
        op.channels &= if op.dimension == Dimension::Texels { u8::MAX >> (kept | 1).leading_zeros() } else { kept };
        match op.dimension {
            Dimension::Texels => effect.results.truncate(op.channels.count_ones() as usize),
            _ => effect.results.retain(|result| used[*result]),
        }
        effect.action = Action::Inst(Kind::Image(op));
    }
    effect
}

/// An effect's position in its block, and its offset from its group's base.
type Member = (usize, i64);

/// Loads that could all be done at the first one's position, or stores at the last one's.
struct Group {
    members: Vec<Member>,
    location: MemoryLocation,
    objects: u64,
    /// What a new member must keep clear of, for it would change its order with that access.
    obstacles: Vec<MemoryLocation>,
}

fn group(body: &Body, effects: &[Effect], merge: bool) -> Vec<Vec<Member>> {
    let mut open: Vec<Group> = Vec::new();
    let mut closed = Vec::new();
    for (position, effect) in effects.iter().enumerate() {
        let location = MemoryLocation::of(body, effect).filter(|_| merge);
        let mut joined = false;
        let ended = open.extract_if(.., |group| {
            let first = &effects[group.members[0].0];
            let conflicts = group.objects & effect.objects != 0 && !(first.is_plain_load() && effect.only_reads());
            let Some(location) = location.filter(|location| location.base == group.location.base) else {
                return conflicts;
            };
            let is_alike = first.writes() == effect.writes() && first.scalar == effect.scalar;
            let is_blocked =
                (first.writes() || is_alike) && !group.obstacles.iter().all(|other| other.is_apart_from(&location));
            if is_blocked || group.members.len().max(group.obstacles.len()) >= MOST_MEMBERS {
                return true;
            }
            if is_alike {
                group.members.push((position, location.start));
                group.objects |= effect.objects;
                joined = true;
            }
            group.obstacles.extend(effect.writes().then_some(location));
            false
        });
        closed.extend(ended.map(|group| group.members));
        match location {
            _ if joined => {}
            Some(location) => {
                closed.extend(open.drain(..(open.len() + 1).saturating_sub(MOST_GROUPS)).map(|group| group.members));
                // An earlier store may yet move down past this load.
                let moving = open.iter().filter(|group| group.location.base == location.base && !effect.writes());
                let obstacles = moving
                    .flat_map(|group| group.obstacles.clone())
                    .chain(effect.writes().then_some(location))
                    .collect();
                open.push(Group {
                    members: vec![(position, location.start)],
                    location,
                    objects: effect.objects,
                    obstacles,
                });
            }
            None => closed.push(vec![(position, 0)]),
        }
    }
    closed.extend(open.into_iter().map(|group| group.members));
    closed
}

/// One value of an access.
#[derive(Clone, Copy)]
struct Element {
    start: i64,
    end: i64,
    value: Value,
    position: usize,
    /// The lowest start of an access that may hold it. See [`crate::optimiser::analysis::robust`].
    anchor: i64,
}

fn emit(
    body: &mut Body,
    effects: &[Effect],
    members: &[Member],
    used: &SecondaryMap<Value, bool>,
    out: &mut Vec<(usize, Effect)>,
) {
    let first = &effects[members[0].0];
    let origin = members[0].1;
    let access = first.access().expect("a load or a store");
    let mut elements = Vec::new();
    for &(position, offset) in members {
        let data = effects[position].data();
        let size = i64::from(body.width(data[0]).bytes());
        let all = data.iter().zip((offset..).step_by(size as usize));
        let anchor = if access.space == Space::Buffer { offset - i64::from(effects[position].least) } else { i64::MIN };
        let all = all.map(|(&value, start)| Element { start, end: start + size, value, position, anchor });
        elements.extend(all.filter(|element| used[element.value] || access.volatile));
    }
    elements.sort_by_key(|element| element.start);
    let alignments = members.iter().filter_map(|&(position, offset)| Some((effects[position].access()?.align, offset)));
    let (most_aligned, aligned_at) = alignments.max().expect("a group has a member");
    let objects = members.iter().fold(0, |objects, &(position, _)| objects | effects[position].objects);
    // Bytes between two that are read lie in the same object, and may be read with them.
    let gap = match (first.is_plain_load(), first.scalar) {
        (true, true) if objects == 0 => 12,
        (true, false) if access.space != Space::Local => 4,
        _ => 0,
    };
    let mut rest = &elements[..];
    while let Some(lowest) = rest.first() {
        let mut end = lowest.end;
        let length = rest.iter().take_while(|element| {
            let continues = element.start <= end + gap && element.anchor <= lowest.start;
            end = if continues { end.max(element.end) } else { end };
            continues
        });
        let run;
        (run, rest) = rest.split_at(length.count());
        let old: Vec<(i64, Value)> = run.iter().map(|element| (element.start, element.value)).collect();
        let mut new: Vec<(i64, Value)> = Vec::new();
        let mut at = lowest.start;
        let mut passed = 0;
        while at < end {
            passed += run[passed..].iter().take_while(|element| element.end <= at).count();
            at = at.max(run[passed].start);
            let access =
                Access { align: 1 << (i64::from(most_aligned) | (at - aligned_at)).trailing_zeros(), ..access };
            let piece = widest(access, (end - at) as u32, first.scalar);
            let touched = run[passed..]
                .iter()
                .take_while(|element| element.start < at + piece.bytes())
                .filter(|element| element.end > at);
            let reach = touched.clone().map(|element| element.end).max().unwrap_or(end);
            let piece = if piece.scalar { piece } else { widest(access, (reach.min(end) - at) as u32, false) };
            let promised =
                |element: &Element| effects[element.position].access().map_or(Promises::NONE, |it| it.promises);
            let is_whole =
                |element: &Element| piece.count == 1 && element.start == at && element.end == at + piece.bytes();
            let promises = Promises {
                non_temporal: touched.clone().all(|element| promised(element).non_temporal),
                bits: touched.clone().find(|it| is_whole(it)).map_or(Promises::NONE, promised).bits,
                ..Promises::NONE
            };
            let access = Access { promises, ..access };
            let anchor = touched.clone().map(|element| element.anchor).max().filter(|_| access.space == Space::Buffer);
            let positions = touched.map(|element| element.position);
            let position =
                if first.writes() { positions.max() } else { positions.min() }.expect("a piece starts in an element");
            body.line = effects[position].line;
            let mut effect = Effect::new(Kind::Load(access), &first.operands[..=first.pointer_index()], &[], body.line);
            effect.set_pointer(body.offset(first.pointer(), at - origin));
            (effect.objects, effect.scalar) = (objects, piece.scalar);
            effect.least = anchor.and_then(|anchor| (at - anchor).try_into().ok()).unwrap_or(0);
            let starts = (at..at + piece.bytes()).step_by(piece.width.bytes() as usize);
            if first.writes() {
                effect.action = Action::Inst(Kind::Store(access));
                effect.operands.extend(starts.map(|start| assemble(body, &old, start, piece.width)));
            } else {
                effect.results = (0..piece.count).map(|_| body.pin(piece.width)).collect();
                new.extend(starts.zip(effect.results.clone()));
            }
            out.push((position, effect));
            at += piece.bytes();
        }
        for element in run.iter().filter(|_| !first.writes()) {
            let value = assemble(body, &new, element.start, body.width(element.value));
            body.replace(element.value, value);
        }
    }
}

/// A value of `width` from the offset `start` of parts that are sorted by their offsets, and do not overlap.
fn assemble(body: &mut Body, parts: &[(i64, Value)], start: i64, width: Width) -> Value {
    let mut pieces = Values::new();
    let mut at = start;
    let end = start + i64::from(width.bytes());
    while at < end {
        let (offset, part) = parts[parts.partition_point(|&(offset, _)| offset <= at) - 1];
        let bytes = 1 << (end.min(offset + i64::from(body.width(part).bytes())) - at).ilog2();
        let width = Width::from_bits(8 * bytes).expect("a power of two up to 8 bytes");
        pieces.push(body.extract(part, (at - offset) as u32, width));
        at += i64::from(bytes);
    }
    body.concatenate(&pieces, width)
}

#[derive(Clone, Copy)]
struct Piece {
    width: Width,
    count: u32,
    scalar: bool,
}

impl Piece {
    fn bytes(self) -> i64 {
        (self.width.bytes() * self.count).into()
    }
}

/// The most that one instruction can move of the `bytes` that are left.
fn widest(access: Access, bytes: u32, may_be_scalar: bool) -> Piece {
    // Only these spaces take any alignment. Scratch memory interleaves lanes by words, and buffers check bounds by them.
    let unaligned = matches!(access.space, Space::Global | Space::Constant | Space::Local);
    let unit = bytes.min(if unaligned { 4 } else { access.align });
    if unit < 4 {
        return Piece { width: if unit >= 2 { Width::B16 } else { Width::B8 }, count: 1, scalar: false };
    }
    let words = bytes / 4;
    let scalar = may_be_scalar && access.align >= 4;
    let count = match (access.space, access.align) {
        _ if scalar => 1 << words.min(16).ilog2(),
        (Space::Local, ..4) => 1,
        (Space::Local, 4) => words.min(2),
        (Space::Local, 8) if words == 3 => 2,
        _ => words.min(4),
    };
    Piece { width: Width::B32, count, scalar }
}
