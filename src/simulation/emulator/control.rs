//! Branches, waits, and the wave's own state.

use super::group::Machine;
use super::hazards::awaits_vector_results;
use super::scoreboard::{MOST_PENDING, Queue};
use super::step::Step;
use super::wave::{FLAT_SCRATCH, M0, State};
use super::{Fault, indexing};
use crate::isa::meaning::Mode;
use crate::isa::{ALLOCATION_MESSAGE, DEALLOC_VGPRS_MESSAGE, Features, Inst, Opcode as O, REALTIME_MESSAGE};
use crate::simulation::throughput::Trace;

const MODE_REGISTER: i32 = 1;
const FLAT_SCRATCH_REGISTERS: [i32; 2] = [20, 21];
const CYCLES_REGISTER: i32 = 29;
const CYCLES_BITS: u32 = 20;
const ROUNDING_BITS: u32 = 0x0f;
const DENORMAL_BITS: u32 = 0xf0;
/// The number of the barrier that all waves of a group share.
const GROUP_BARRIER: i32 = -1;
const CYCLES_PER_SLEEP: u64 = 64;

impl Machine<'_, '_> {
    #[inline]
    pub fn hint(&mut self, inst: &Inst) -> Result<(), Fault> {
        let immediate = inst.modifiers.offset;
        let count = |bits: i32| u8::try_from(bits).ok().filter(|&left| left < MOST_PENDING);
        match inst.opcode {
            O::S_WAITCNT => {
                let (vector, local) = self.world.target.waitcnt_fields(immediate);
                self.wait(Queue::Load, vector);
                self.wait(Queue::Local, local);
                self.wait(Queue::Scalar, local.filter(|&left| left == 0));
                self.wait_for_exports(self.world.target.expcnt(immediate));
            }
            O::S_WAITCNT_VSCNT | O::S_WAIT_STORECNT => self.wait(Queue::Store, count(immediate)),
            O::S_WAIT_EXPCNT => self.wait_for_exports(count(immediate)),
            O::S_WAIT_LOADCNT => self.wait(Queue::Load, count(immediate)),
            O::S_WAIT_SAMPLECNT => self.wait(Queue::Sample, count(immediate)),
            O::S_WAIT_DSCNT => self.wait(Queue::Local, count(immediate)),
            O::S_WAIT_KMCNT => self.wait(Queue::Scalar, (immediate == 0).then_some(0)),
            O::S_WAIT_LOADCNT_DSCNT | O::S_WAIT_STORECNT_DSCNT => {
                let queue = if inst.opcode == O::S_WAIT_LOADCNT_DSCNT { Queue::Load } else { Queue::Store };
                self.wait(queue, count(immediate >> 8 & 63));
                self.wait(Queue::Local, count(immediate & 63));
            }
            O::S_WAITCNT_DEPCTR if awaits_vector_results(inst) => {
                self.wave.clock.drain_vector_unit();
                self.wave.duties.iter_mut().for_each(|duties| duties.pending.drain_vector_unit());
            }
            O::S_NOP => self.wave.clock.now += self.wave.clock.cadence * ((immediate & 15) as u64 + 1),
            O::S_SENDMSG if immediate == ALLOCATION_MESSAGE => return self.allocate_exports(),
            O::S_SENDMSG if immediate != DEALLOC_VGPRS_MESSAGE => {
                return Err(Fault::new(format!("sends message {immediate}, which the emulator does not support")));
            }
            O::S_SENDMSG => self.wave.record(Trace::free_vgprs),
            _ => {}
        }
        Ok(())
    }

    fn wait_for_exports(&mut self, left: Option<u8>) {
        if let Some((duties, left)) = self.wave.duties.as_mut().zip(left) {
            duties.pending.wait(left);
        }
    }

    pub fn wait(&mut self, queue: Queue, left: Option<u8>) {
        if let Some(number) = left.and_then(|left| self.wave.scoreboard.wait(queue, left)) {
            self.wave.record(|trace, now| trace.wait(now, queue as u8, number));
            self.wave.clock.await_access(queue, number);
            self.wave.record(Trace::resume);
        }
    }

    pub fn control(&mut self, step: &Step) -> Result<(), Fault> {
        let Inst { opcode, results, sources, modifiers } = &step.issue.inst;
        let wave = &mut *self.wave;
        let base = self.world.base;
        let immediate = modifiers.offset;
        let source =
            sources.first().map_or(0, |&it| wave.scalar(it, step.info.sources[0].dwords_on(self.world.target)));
        let labelled = Some(wave.next.wrapping_add_signed(4 * i64::from(immediate)));
        let target = match *opcode {
            O::S_BRANCH | O::S_CALL_B64 => labelled,
            O::S_CBRANCH_EXECZ => labelled.filter(|_| wave.exec() == 0),
            O::S_CBRANCH_EXECNZ => labelled.filter(|_| wave.exec() != 0),
            O::S_CBRANCH_SCC0 | O::S_CBRANCH_VCCZ => labelled.filter(|_| source == 0),
            O::S_CBRANCH_SCC1 | O::S_CBRANCH_VCCNZ => labelled.filter(|_| source != 0),
            O::S_SETPC_B64 | O::S_SWAPPC_B64 => Some(source.wrapping_sub(base)),
            O::S_GETPC_B64 => None,
            _ => return self.change_state(step, source as u32),
        };
        if let Some(&link) = results.first() {
            wave.set_scalar(link, 2, base + wave.next);
        }
        if let Some(target) = target {
            wave.next = target;
            wave.clock.jump(step);
            wave.record(Trace::jump);
        }
        Ok(())
    }

    fn change_state(&mut self, step: &Step, source: u32) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        let wave = &mut *self.wave;
        let immediate = inst.modifiers.offset;
        let features = self.world.target.features;
        let with = |Mode(mode): Mode, field: u32, bits: u32| Mode(mode & !field | bits & field).on(features);
        // The immediate of `s_getreg` and `s_setreg` names a register and a field of it.
        let register = immediate & 63;
        let first = immediate >> 6 & 31;
        let field = u32::MAX >> (31 - (immediate >> 11 & 31)) << first;
        match (inst.opcode, register) {
            (O::S_ENDPGM, _) => {
                wave.state = State::Ended;
                wave.record(Trace::end);
            }
            (O::S_BARRIER | O::S_BARRIER_SIGNAL | O::S_BARRIER_WAIT, _) => return self.barrier(inst, source),
            (O::S_SET_GPR_IDX_ON, _) => {
                let m0 = &mut wave.scalars[usize::from(M0)];
                *m0 = indexing::indexing(*m0, source, immediate as u32);
                wave.indexing = true;
            }
            (O::S_SET_GPR_IDX_OFF, _) => wave.indexing = false,
            (O::S_SETREG_B32, _)
                if FLAT_SCRATCH_REGISTERS.contains(&register) && !features.contains(Features::ARCHITECTED_SCRATCH) =>
            {
                let word = &mut wave.scalars[usize::from(FLAT_SCRATCH) + register as usize % 2];
                *word = *word & !field | source << first & field;
            }
            (O::S_SLEEP, _) => wave.clock.now += CYCLES_PER_SLEEP * (immediate & 127) as u64,
            (O::S_ROUND_MODE, _) => wave.mode = with(wave.mode, ROUNDING_BITS, immediate as u32),
            (O::S_DENORM_MODE, _) => wave.mode = with(wave.mode, DENORMAL_BITS, (immediate as u32) << 4),
            (O::S_SETREG_B32 | O::S_SETREG_IMM32_B32, MODE_REGISTER) => {
                wave.mode = with(wave.mode, field, source << first)
            }
            (O::S_GETREG_B32, MODE_REGISTER | CYCLES_REGISTER) => {
                let cycles = wave.clock.now as u32 % (1 << CYCLES_BITS);
                let value = if register == MODE_REGISTER { wave.mode.bits() } else { cycles };
                wave.set_scalar(inst.results[0], 1, ((value & field) >> first).into());
            }
            // The emulator has no caches to invalidate.
            (O::V_NOP | O::BUFFER_GL0_INV | O::BUFFER_GL1_INV | O::S_GL1_INV | O::S_DCACHE_INV, _) => {}
            (O::BUFFER_WBINVL1 | O::BUFFER_WBINVL1_VOL | O::BUFFER_WBL2 | O::BUFFER_INV | O::BUFFER_INVL2, _) => {}
            (O::GLOBAL_INV, _) => self.enqueue(step, Queue::Load, false),
            (O::GLOBAL_WB | O::GLOBAL_WBINV, _) => self.enqueue(step, Queue::Store, false),
            (O::S_MEMTIME | O::S_MEMREALTIME | O::S_SENDMSG_RTN_B64, _)
                if inst.opcode != O::S_SENDMSG_RTN_B64 || immediate == REALTIME_MESSAGE =>
            {
                wave.set_scalar(inst.results[0], 2, wave.clock.now);
                self.enqueue(step, Queue::Scalar, true);
            }
            (O::S_TRAP, _) => return Err(Fault::new("traps")),
            (O::S_CODE_END, _) => return Err(Fault::new("is padding: the wave ran past the end of its code")),
            (O::S_GETREG_B32 | O::S_SETREG_B32 | O::S_SETREG_IMM32_B32, _) => {
                let problem = format!("names hardware register {register}, which the emulator does not support");
                return Err(Fault::new(problem));
            }
            _ => return Err(Fault::new("is not supported by the emulator")),
        }
        Ok(())
    }

    /// A barrier is a signal that the wave has arrived, and a wait for the others' signals. `s_barrier` is both.
    fn barrier(&mut self, inst: &Inst, source: u32) -> Result<(), Fault> {
        let wave = &mut *self.wave;
        let drains = self.world.target.features.contains(Features::BARRIER_DRAINS);
        let problem = match inst.opcode {
            O::S_BARRIER if drains && !wave.scoreboard.is_idle() => "comes before all accesses were waited for",
            O::S_BARRIER_SIGNAL if source as i32 != GROUP_BARRIER => "names a barrier other than the group's",
            O::S_BARRIER_WAIT if inst.modifiers.offset != GROUP_BARRIER => "names a barrier other than the group's",
            O::S_BARRIER_SIGNAL if wave.stores.has_arrived() => "signals twice with no wait between",
            O::S_BARRIER_WAIT if !wave.stores.has_arrived() => "waits for a barrier that the wave has not signalled",
            opcode => {
                if opcode != O::S_BARRIER_WAIT {
                    wave.stores.arrive(&wave.scoreboard);
                }
                if opcode != O::S_BARRIER_SIGNAL {
                    wave.state = State::AtBarrier;
                }
                return Ok(());
            }
        };
        Err(Fault::new(problem))
    }
}
