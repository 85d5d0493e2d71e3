//! Follows a getter's aarch64 instructions.

use super::{CALLER, Formula, MAX_STEPS, Memory, RESULT, STACK, STACK_TOP, Stack, Value, load};
use crate::instructions::decode_aarch64;
use yaxpeax_arm::armv8::a64::{Instruction, Opcode, Operand, ShiftStyle, SizeCode};

const LINK: usize = 30;
/// The stack pointer's number; in most places, though, this number reads as 0.
const SP: u16 = 31;

pub fn call(memory: &impl Memory, address: u64, argument: u64) -> Option<(Value, Stack)> {
    let (registers, stack) = Default::default();
    let mut machine = Machine { memory, next: address, registers, stack, compared: None };
    for (register, value) in [(0, argument), (8, RESULT), (LINK, CALLER), (SP.into(), STACK_TOP)] {
        machine.registers[register] = Value::fixed(value);
    }
    for _ in 0..MAX_STEPS {
        machine.step()?;
        if machine.next == CALLER {
            return Some((machine.registers.into_iter().next()?, machine.stack));
        }
    }
    None
}

struct Machine<'a, M> {
    memory: &'a M,
    next: u64,
    registers: [Value; 32],
    stack: Stack,
    /// Stands in for the flags, which only a comparison may set.
    compared: Option<(u64, u64)>,
}

impl<M: Memory> Machine<'_, M> {
    fn step(&mut self) -> Option<()> {
        let here = self.next;
        let op = decode_aarch64((self.memory.number(here, 4).ok()? as u32).to_le_bytes())?;
        let [first, second, third, _] = op.operands;
        self.next = here.checked_add(4)?;
        let target = op.operands.iter().find_map(|operand| match *operand {
            Operand::PCOffset(offset) => Some(here.wrapping_add_signed(offset)),
            _ => None,
        });
        let mut is_taken = false;
        match op.opcode {
            // A return address is signed and checked in pairs, so both can be left out.
            Opcode::HINT | Opcode::PACIASP | Opcode::AUTIASP => {}
            Opcode::PACIBSP | Opcode::AUTIBSP => {}
            Opcode::ADR => self.write(first, Value::fixed(target?))?,
            Opcode::ADRP => self.write(first, Value::fixed(target? & !0xfff))?,
            Opcode::LDR | Opcode::LDUR | Opcode::LDAR => {
                self.load(&[first], second, width(first)?)?
            }
            Opcode::LDRH => self.load(&[first], second, 2)?,
            Opcode::LDRB => self.load(&[first], second, 1)?,
            Opcode::LDP => self.load(&[first, second], third, width(first)?)?,
            Opcode::STR => self.save(&[first], second)?,
            Opcode::STP => self.save(&[first, second], third)?,
            Opcode::B => is_taken = true,
            Opcode::Bcc(condition) => is_taken = self.holds(condition)?,
            Opcode::CBZ => is_taken = self.read(first)?.now == 0,
            Opcode::CBNZ => is_taken = self.read(first)?.now != 0,
            Opcode::BR | Opcode::RET => self.next = self.read(first)?.now,
            Opcode::BL | Opcode::BLR => {
                let callee = target.or_else(|| Some(self.read(first)?.now))?;
                (self.registers[LINK], self.next) = (Value::fixed(self.next), callee);
            }
            _ => self.calculate(&op).and_then(|value| self.write(first, value))?,
        }
        if is_taken {
            self.next = target?;
        }
        Some(())
    }

    fn calculate(&mut self, op: &Instruction) -> Option<Value> {
        let [first, second, third, fourth] = op.operands;
        let (a, bytes) = (self.read(second)?, width(first)?);
        if op.opcode == Opcode::MOVZ {
            return Some(a);
        }
        let b = self.read(third)?;
        Some(match (op.opcode, fourth) {
            (Opcode::ADD, _) => a.plus(b),
            (Opcode::SUB, _) => a.minus(b),
            (Opcode::SUBS, _) => {
                self.compared = Some((a.now, b.clone().narrowed(bytes).now));
                a.minus(b)
            }
            (Opcode::LSLV, _) => a.shifted_left(b.now % (8 * bytes as u64)),
            // This is how `mov` is encoded.
            (Opcode::ORR, _) if matches!(second, Operand::Register(_, SP)) => b,
            (Opcode::AND, _) => Value::fixed(constant(a)? & constant(b)?),
            (Opcode::CSEL, Operand::ConditionCode(condition)) => {
                if self.holds(condition)? {
                    a
                } else {
                    b
                }
            }
            (Opcode::UBFM | Opcode::SBFM, Operand::Immediate(top)) => {
                bit_field(a, op.opcode == Opcode::SBFM, 8 * bytes as u64, b.now, top.into())?
            }
            _ => return None,
        })
    }

    fn holds(&self, condition: u8) -> Option<bool> {
        let (a, b) = self.compared?;
        // Each odd condition is the opposite of the one before: `eq`, `hs` and `hi`.
        let holds = match condition & !1 {
            0 => a == b,
            2 => a >= b,
            8 => a > b,
            _ => return None,
        };
        Some(holds == (condition & 1 == 0))
    }

    fn read(&self, operand: Operand) -> Option<Value> {
        Some(match operand {
            Operand::Register(_, SP) => Value::fixed(0),
            Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => {
                self.registers.get(usize::from(number))?.clone().narrowed(width(operand)?)
            }
            Operand::Immediate(number) => Value::fixed(number.into()),
            Operand::Imm64(number) => Value::fixed(number),
            Operand::ImmShift(number, bits) => {
                Value::fixed(number.into()).shifted_left(bits.into())
            }
            Operand::RegShift(style, bits, size, number) => {
                extended(self.read(Operand::Register(size, number))?, style)?
                    .shifted_left(bits.into())
            }
            _ => return None,
        })
    }

    fn write(&mut self, register: Operand, value: Value) -> Option<()> {
        match register {
            Operand::Register(_, SP) => {}
            Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => {
                *self.registers.get_mut(usize::from(number))? = value.narrowed(width(register)?);
            }
            _ => return None,
        }
        Some(())
    }

    /// Also moves the base register, if the operand says so.
    fn address(&mut self, operand: Operand) -> Option<u64> {
        let whole = |number| Operand::RegisterOrSP(SizeCode::X, number);
        let (base, offset, step) = match operand {
            Operand::RegPreIndex(base, offset, moves) => {
                (base, offset as u64, moves.then_some(offset))
            }
            Operand::RegPostIndex(base, step) => (base, 0, Some(step)),
            Operand::RegRegOffset(base, index, size, style, bits) => {
                (base, self.read(Operand::RegShift(style, bits, size, index))?.now, None)
            }
            _ => return None,
        };
        let start = self.read(whole(base))?;
        let address = start.now.wrapping_add(offset);
        if let Some(step) = step {
            self.write(whole(base), start.plus(Value::fixed(step as u64)))?;
        }
        Some(address)
    }

    fn load(&mut self, registers: &[Operand], from: Operand, bytes: usize) -> Option<()> {
        let start = self.address(from)?;
        registers.iter().enumerate().try_for_each(|(index, &register)| {
            let address = start.wrapping_add((index * bytes) as u64);
            self.write(register, load(self.memory, &self.stack, address, bytes)?)
        })
    }

    /// Only whole registers, and only to the stack.
    fn save(&mut self, registers: &[Operand], to: Operand) -> Option<()> {
        let start = self.address(to)?;
        for (index, &register) in registers.iter().enumerate() {
            let address = start.wrapping_add(8 * index as u64);
            (width(register)? == 8 && STACK.contains(&address) && address % 8 == 0).then_some(())?;
            self.stack.insert(address, self.read(register)?);
        }
        Some(())
    }
}

/// A general register's bytes.
fn width(register: Operand) -> Option<usize> {
    let (Operand::Register(size, _) | Operand::RegisterOrSP(size, _)) = register else {
        return None;
    };
    Some(if size == SizeCode::X { 8 } else { 4 })
}

/// A formula cannot pick bits from a word, so that is done only to what does not change.
fn constant(value: Value) -> Option<u64> {
    (value.formula == Formula::constant(value.now)).then_some(value.now)
}

fn extended(value: Value, style: ShiftStyle) -> Option<Value> {
    let (is_signed, bits) = match style {
        ShiftStyle::LSL | ShiftStyle::UXTX | ShiftStyle::SXTX => return Some(value),
        ShiftStyle::UXTB => (false, 8),
        ShiftStyle::UXTH => (false, 16),
        ShiftStyle::UXTW => (false, 32),
        ShiftStyle::SXTB => (true, 8),
        ShiftStyle::SXTH => (true, 16),
        ShiftStyle::SXTW => (true, 32),
        ShiftStyle::LSR | ShiftStyle::ASR | ShiftStyle::ROR => return None,
    };
    bit_field(value, is_signed, 64, 0, bits - 1)
}

/// The bits up to number `top`, turned right by `turn`: every shift by a constant is one of these.
fn bit_field(value: Value, is_signed: bool, bits: u64, turn: u64, top: u64) -> Option<Value> {
    if top + 1 == turn {
        return Some(value.shifted_left(bits.checked_sub(turn)?));
    }
    let unused = 63u64.checked_sub(top)?;
    let raised = constant(value)? << unused;
    let lower = unused + if turn <= top { turn } else { 0 };
    let field = if is_signed { (raised as i64 >> lower) as u64 } else { raised >> lower };
    Some(Value::fixed(field).shifted_left(if turn <= top { 0 } else { bits.checked_sub(turn)? }))
}
