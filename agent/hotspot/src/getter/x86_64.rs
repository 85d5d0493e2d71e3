//! Follows a getter's x86-64 instructions.

use super::{CALLER, MAX_STEPS, Memory, RESULT, STACK, STACK_TOP, Stack, Value, load};
use iced_x86::{ConditionCode, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use std::collections::HashMap;

pub fn call(
    memory: &impl Memory,
    address: u64,
    argument: u64,
    returns_struct: bool,
) -> Option<(Value, Stack)> {
    let arguments = if returns_struct { [RESULT, argument] } else { [argument, 0] };
    let registers = [Register::RDI, Register::RSI]
        .into_iter()
        .zip(arguments)
        .chain([(Register::RSP, STACK_TOP)]);
    let mut machine = Machine {
        memory,
        next: address,
        registers: registers.map(|(register, value)| (register, Value::fixed(value))).collect(),
        pairs: HashMap::new(),
        stack: HashMap::new(),
        compared: None,
    };
    machine.push(Value::fixed(CALLER))?;
    for _ in 0..MAX_STEPS {
        machine.step()?;
        if machine.next == CALLER {
            return Some((machine.registers.remove(&Register::RAX)?, machine.stack));
        }
    }
    None
}

struct Machine<'a, M> {
    memory: &'a M,
    next: u64,
    registers: HashMap<Register, Value>,
    /// The vector registers, in which compilers move two words at a time.
    pairs: HashMap<Register, [Value; 2]>,
    stack: Stack,
    /// Stands in for the flags; `None` once anything but a comparison has set them.
    compared: Option<(u64, u64)>,
}

impl<M: Memory> Machine<'_, M> {
    fn step(&mut self) -> Option<()> {
        let mut code = [0; 15];
        let length = self.memory.read_some(self.next, &mut code);
        let op = Decoder::with_ip(64, &code[..length], self.next, DecoderOptions::NONE).decode();
        self.next = op.next_ip();
        match op.mnemonic() {
            Mnemonic::Nop | Mnemonic::Endbr64 => {}
            Mnemonic::Mov | Mnemonic::Movzx => self.write(&op, self.read(&op, 1)?)?,
            Mnemonic::Movsxd => {
                let signed = i64::from(self.read(&op, 1)?.now as i32);
                self.write(&op, Value::fixed(signed.cast_unsigned()))?;
            }
            Mnemonic::Lea if op.memory_index() != Register::None => {
                let [base, index] =
                    [op.memory_base(), op.memory_index()].map(|it| self.register(it));
                let scaled = index.shifted_left(op.memory_index_scale().checked_ilog2()?.into());
                self.write(&op, base.plus(scaled).plus(Value::fixed(op.memory_displacement64())))?;
            }
            Mnemonic::Lea => self.write(&op, Value::fixed(self.address(&op)?))?,
            _ if op.op0_register().is_xmm() || op.op1_register().is_xmm() => self.move_pair(&op)?,
            Mnemonic::Add | Mnemonic::Sub | Mnemonic::Shl | Mnemonic::Xor => self.calculate(&op)?,
            Mnemonic::Cmp => self.compared = Some((self.read(&op, 0)?.now, self.read(&op, 1)?.now)),
            Mnemonic::Test => {
                self.compared = Some((self.read(&op, 0)?.now & self.read(&op, 1)?.now, 0))
            }
            Mnemonic::Cmove | Mnemonic::Cmovne => {
                self.write(&op, self.read(&op, self.holds(&op)?.into())?)?;
            }
            Mnemonic::Push => self.push(self.read(&op, 0)?)?,
            Mnemonic::Pop => self.pop().and_then(|value| self.write(&op, value))?,
            Mnemonic::Leave => {
                self.registers.insert(Register::RSP, self.register(Register::RBP));
                self.pop().map(|frame| self.registers.insert(Register::RBP, frame))?;
            }
            Mnemonic::Jmp => self.next = self.read(&op, 0)?.now,
            Mnemonic::Call => {
                self.next = self.read(&op, 0)?.now;
                self.push(Value::fixed(op.next_ip()))?;
            }
            Mnemonic::Ret => self.next = self.pop()?.now,
            _ if op.is_jcc_short_or_near() => {
                if self.holds(&op)? {
                    self.next = op.near_branch_target();
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn calculate(&mut self, op: &Instruction) -> Option<()> {
        let (a, b) = (self.read(op, 0)?, self.read(op, 1)?);
        let compared = (op.mnemonic() == Mnemonic::Sub).then_some((a.now, b.now));
        let result = match op.mnemonic() {
            Mnemonic::Add => a.plus(b),
            Mnemonic::Sub => a.minus(b),
            Mnemonic::Shl => a.shifted_left(b.now),
            // Exclusive or is understood only as the way to clear a register.
            _ if op.op0_register() == op.op1_register() => Value::fixed(0),
            _ => return None,
        };
        self.compared = compared;
        self.write(op, result)
    }

    fn move_pair(&mut self, op: &Instruction) -> Option<()> {
        let pair = |index| match op.op_kind(index) {
            OpKind::Register if op.op_register(index).is_xmm() => {
                self.pairs.get(&op.op_register(index)).cloned()
            }
            OpKind::Memory if op.memory_size().size() == 16 => {
                let word = |offset| {
                    load(self.memory, &self.stack, self.address(op)?.wrapping_add(offset), 8)
                };
                Some([word(0)?, word(8)?])
            }
            _ => Some([self.read(op, index)?, Value::default()]),
        };
        let [low, high] = pair(1)?;
        let [low, high] = match op.mnemonic() {
            Mnemonic::Movups | Mnemonic::Movaps | Mnemonic::Movdqa | Mnemonic::Movdqu => {
                [low, high]
            }
            Mnemonic::Movq if op.op0_register().is_xmm() => [low, Value::default()],
            Mnemonic::Movq => return self.write(op, low),
            Mnemonic::Punpcklqdq | Mnemonic::Movhps if op.op0_register().is_xmm() => {
                [pair(0)?[0].clone(), low]
            }
            Mnemonic::Psrldq if low.now == 8 => [pair(0)?[1].clone(), Value::default()],
            Mnemonic::Psllq => pair(0)?.map(|it| it.shifted_left(low.now)),
            Mnemonic::Paddq => {
                pair(0).map(|[first, second]| [first.plus(low), second.plus(high)])?
            }
            _ => return None,
        };
        if op.op0_kind() == OpKind::Memory {
            let address = self.address(op)?;
            return self.save(address, low).and_then(|()| self.save(address.wrapping_add(8), high));
        }
        self.pairs.insert(op.op0_register(), [low, high]);
        Some(())
    }

    fn save(&mut self, address: u64, value: Value) -> Option<()> {
        (STACK.contains(&address) && address.is_multiple_of(8))
            .then(|| _ = self.stack.insert(address, value))
    }

    fn holds(&self, op: &Instruction) -> Option<bool> {
        let (a, b) = self.compared?;
        Some(match op.condition_code() {
            ConditionCode::e => a == b,
            ConditionCode::ne => a != b,
            ConditionCode::a => a > b,
            ConditionCode::ae => a >= b,
            ConditionCode::b => a < b,
            ConditionCode::be => a <= b,
            _ => return None,
        })
    }

    fn register(&self, register: Register) -> Value {
        let whole = self.registers.get(&register.full_register()).cloned().unwrap_or_default();
        whole.narrowed(register.size())
    }

    fn address(&self, op: &Instruction) -> Option<u64> {
        op.virtual_address(
            if op.op0_kind() == OpKind::Memory { 0 } else { 1 },
            0,
            |register, _, _| {
                // Thread-local storage is out of reach; the other segments start at 0.
                (!matches!(register, Register::FS | Register::GS))
                    .then(|| self.register(register).now)
            },
        )
    }

    fn read(&self, op: &Instruction, index: u32) -> Option<Value> {
        match op.op_kind(index) {
            OpKind::Register => {
                let register = op.op_register(index);
                let high_byte = (Register::AH..=Register::BH).contains(&register);
                (register.is_gpr() && !high_byte).then(|| self.register(register))
            }
            OpKind::NearBranch64 => Some(Value::fixed(op.near_branch_target())),
            // The guard of the stack, which is only compared with its copy.
            OpKind::Memory
                if (op.segment_prefix(), op.memory_displacement64()) == (Register::FS, 0x28) =>
            {
                Some(Value::default())
            }
            OpKind::Memory => {
                load(self.memory, &self.stack, self.address(op)?, op.memory_size().size())
            }
            _ => op.try_immediate(index).ok().map(Value::fixed),
        }
    }

    /// Only to all of a register, or of a word of the stack.
    fn write(&mut self, op: &Instruction, value: Value) -> Option<()> {
        if op.op0_kind() == OpKind::Memory && op.memory_size().size() == 8 {
            return self.save(self.address(op)?, value);
        }
        let register = op.op0_register();
        (register.is_gpr32() || register.is_gpr64()).then(|| {
            self.registers.insert(register.full_register(), value.narrowed(register.size()));
        })
    }

    fn push(&mut self, value: Value) -> Option<()> {
        let top = self.register(Register::RSP).now.checked_sub(8)?;
        self.registers.insert(Register::RSP, Value::fixed(top));
        self.stack.insert(top, value);
        Some(())
    }

    fn pop(&mut self) -> Option<Value> {
        let top = self.register(Register::RSP).now;
        self.registers.insert(Register::RSP, Value::fixed(top.checked_add(8)?));
        self.stack.get(&top).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(code: &[u8], argument: u64) -> Option<Value> {
        let mut memory = code.to_vec();
        memory.resize(64, 0xcc);
        memory.extend([100u64, 30].map(u64::to_le_bytes).concat());
        Some(call(&&memory[..], 0, argument, false)?.0)
    }

    #[test]
    fn arithmetic_on_fields_becomes_a_formula() {
        // mov rax, [rdi]; sub rax, [rdi + 8]; shl rax, 3; ret
        let value = run(b"\x48\x8b\x07\x48\x2b\x47\x08\x48\xc1\xe0\x03\xc3", 64).unwrap();
        assert_eq!(value.now, (100 - 30) * 8);
        let later = value.formula.evaluate(|word| Some(if word.constant == 64 { 50 } else { 45 }));
        assert_eq!(later, Some((50 - 45) * 8));
    }

    #[test]
    fn branches_follow_the_argument() {
        // mov eax, 1; cmp edi, 5; ja done; mov eax, 2; done: ret
        let code = b"\xb8\x01\0\0\0\x83\xff\x05\x77\x05\xb8\x02\0\0\0\xc3";
        assert_eq!([5, 6].map(|argument| run(code, argument).unwrap().now), [2, 1]);
    }

    #[test]
    fn stores_loops_and_system_calls_give_no_answer() {
        // mov [rdi], rax | jmp self | syscall, each after xor eax, eax
        for code in [&b"\x31\xc0\x48\x89\x07\xc3"[..], b"\x31\xc0\xeb\xfe", b"\x31\xc0\x0f\x05\xc3"]
        {
            assert!(run(code, 64).is_none());
        }
    }

    #[test]
    fn a_struct_is_followed_through_vector_registers() {
        // movq xmm0, [rsi]; movhps xmm0, [rsi + 8]; paddq xmm0, xmm0; movups [rdi], xmm0; mov rax, rdi; ret
        let mut memory =
            b"\xf3\x0f\x7e\x06\x0f\x16\x46\x08\x66\x0f\xd4\xc0\x0f\x11\x07\x48\x89\xf8\xc3"
                .to_vec();
        memory.resize(64, 0xcc);
        memory.extend([100u64, 30].map(u64::to_le_bytes).concat());
        let (_, stack) = call(&&memory[..], 0, 64, true).unwrap();
        assert_eq!([stack[&RESULT].now, stack[&(RESULT + 8)].now], [200, 60]);
        assert_eq!(stack[&(RESULT + 8)].formula.evaluate(|word| Some(word.constant)), Some(144));
    }
}
