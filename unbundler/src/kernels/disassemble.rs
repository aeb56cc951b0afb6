//! SPIR-V as text. `rspirv` is given one instruction at a time, so that one it does not know stops nothing.

use std::collections::HashMap;
use std::fmt::Write;

use fatbundle_format::fields::Fields;
use fatbundle_format::image::spirv;
use fatbundle_format::{Name, Region, Result};
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::Op;

#[derive(Default)]
struct Last(Option<Instruction>);

impl Consumer for Last {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0 = Some(instruction);
        ParseAction::Continue
    }
}

#[derive(Default)]
struct Context {
    /// The instructions that declare number types, which decide how wide a literal is.
    number_types: HashMap<u32, Vec<u8>>,
    type_of: HashMap<u32, u32>,
    instruction_sets: HashMap<u32, String>,
}

impl Context {
    fn parse(&self, header: &[u8], bytes: &[u8]) -> Option<Instruction> {
        let word = |index: usize| {
            bytes
                .get(index * 4..index * 4 + 4)
                .map(|word| word.u32_at(0))
        };
        let mut module = header.to_vec();
        match Op::from_u32(bytes.u16_at(0).into())? {
            Op::Constant | Op::SpecConstant => module.extend(self.number_types.get(&word(1)?)?),
            Op::Switch => {
                let selector_type = *self.type_of.get(&word(1)?)?;
                module.extend(self.number_types.get(&selector_type)?);
                module.extend(
                    [3 << 16 | Op::Undef as u32, selector_type, word(1)?]
                        .iter()
                        .flat_map(|word| word.to_le_bytes()),
                );
            }
            // `rspirv` panics on these inner operations, which no valid module has.
            Op::SpecConstantOp
                if [
                    Op::Constant,
                    Op::SpecConstant,
                    Op::SpecConstantOp,
                    Op::Switch,
                ]
                .contains(&Op::from_u32(word(3)?)?) =>
            {
                return None;
            }
            _ => {}
        }
        let mut last = Last::default();
        module.extend(bytes);
        // It also looks for the end of a string beyond the instruction.
        module.resize(module.len() + 3, 0);
        rspirv::binary::parse_bytes(&module, &mut last)
            .ok()
            .and(last.0)
    }

    fn text(&mut self, instruction: &Instruction, bytes: &[u8]) -> String {
        let (id, result_type) = (
            instruction.result_id.unwrap_or(0),
            instruction.result_type.unwrap_or(0),
        );
        let number_type = self.number_types.get(&result_type);
        let is_float =
            number_type.is_some_and(|declaration| declaration.u16_at(0) == Op::TypeFloat as u16);
        let is_single =
            is_float && number_type.is_some_and(|declaration| declaration.u32_at(8) == 32);
        self.type_of.extend(number_type.map(|_| (id, result_type)));
        let mut words: Vec<String> = instruction
            .operands
            .iter()
            .map(Disassemble::disassemble)
            .collect();
        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::TypeInt | Op::TypeFloat, _) => _ = self.number_types.insert(id, bytes.to_vec()),
            (Op::ExtInstImport, [Operand::LiteralString(name)]) => {
                _ = self.instruction_sets.insert(id, name.clone())
            }
            (
                Op::ExtInst,
                [
                    Operand::IdRef(set),
                    Operand::LiteralExtInstInteger(number),
                    ..,
                ],
            ) => {
                let table = self
                    .instruction_sets
                    .get(set)
                    .and_then(|name| rspirv::grammar::ext_inst_table(name));
                words[1] = table
                    .and_then(|table| table.lookup_opcode(*number))
                    .map_or(number.to_string(), |known| known.opname.into());
            }
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit32(bits)]) if is_single => {
                words[0] = format!("{:?}", f32::from_bits(*bits))
            }
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit64(bits)]) if is_float => {
                words[0] = format!("{:?}", f64::from_bits(*bits))
            }
            _ => {}
        }
        let result = instruction
            .result_id
            .map_or(String::new(), |id| format!("%{id} = "));
        let operands = instruction
            .result_type
            .map(|id| format!("%{id}"))
            .into_iter()
            .chain(words);
        operands.fold(
            format!("{result}Op{}", instruction.class.opname),
            |line, word| line + " " + &word,
        )
    }
}

pub fn disassemble(data: &Region) -> Result<Vec<u8>> {
    let bytes = spirv::load(data)?;
    let header = &bytes[..spirv::HEADER_SIZE];
    let mut text = format!(
        "; SPIR-V\n; Version: {}.{}\n; Generator: {:#x}\n; Bound: {}\n",
        header[6],
        header[5],
        header.u32_at(8),
        header.u32_at(12)
    );
    let mut context = Context::default();
    spirv::walk(data, &bytes, |_, bytes| {
        let line = match context.parse(header, bytes) {
            Some(instruction) => context.text(&instruction, bytes),
            // This is how `spirv-as` takes raw words.
            None => format!(
                "{}; not known, opcode {}",
                bytes
                    .chunks(4)
                    .map(|word| format!("!{:#010x} ", word.u32_at(0)))
                    .collect::<String>(),
                bytes.u16_at(0)
            ),
        };
        writeln!(text, "{}", Name::from(line)).unwrap_or_default();
    })?;
    Ok(text.into_bytes())
}
