//! SPIR-V as text.
//!
//! `rspirv` is given one instruction at a time, so that one which it does not know stops nothing.

use std::collections::HashMap;

use fatbundle_format::fields::Fields;
use fatbundle_format::image::spirv;
use fatbundle_format::{Name, Region, Result};
use rspirv::binary::{Consumer, Disassemble, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::Op;

const WORD_SIZE: usize = 4;

/// The first word of an `OpUndef`, which has three words.
const OP_UNDEF: u32 = (3 << 16) | Op::Undef as u32;

/// `rspirv` panics on these operations within an `OpSpecConstantOp`. No valid module has them there.
const NO_INNER_OPERATIONS: [Op; 4] = [
    Op::Constant,
    Op::SpecConstant,
    Op::SpecConstantOp,
    Op::Switch,
];

/// Returns the SPIR-V module in `data` as text, in the syntax of `spirv-as`.
pub fn disassemble(data: &Region) -> Result<Vec<u8>> {
    let bytes = spirv::load(data)?;
    let header = &bytes[..spirv::HEADER_SIZE];
    let mut text = header_text(header);

    let mut disassembler = Disassembler::default();
    spirv::walk(data, &bytes, |_, bytes| {
        let line = match disassembler.parse(header, bytes) {
            Some(instruction) => {
                let line = disassembler.text(&instruction);
                disassembler.note(&instruction, bytes);
                line
            }
            None => raw_words(bytes),
        };
        // A string in the module may hold control characters, which a name shows escaped.
        text += &Name::from(line).to_string();
        text.push('\n');
    })?;
    Ok(text.into_bytes())
}

fn header_text(header: &[u8]) -> String {
    let [_, minor, major, _] = header.u32_at(WORD_SIZE).to_le_bytes();
    let generator = header.u32_at(2 * WORD_SIZE);
    let bound = header.u32_at(3 * WORD_SIZE);
    format!("; SPIR-V\n; Version: {major}.{minor}\n; Generator: {generator:#x}\n; Bound: {bound}\n")
}

/// Returns an instruction that is not known as `spirv-as` takes raw words.
fn raw_words(bytes: &[u8]) -> String {
    let mut line = String::new();
    for word in bytes.chunks(WORD_SIZE) {
        line += &format!("!{:#010x} ", word.u32_at(0));
    }
    format!("{line}; not known, opcode {}", opcode(bytes))
}

fn opcode(instruction: &[u8]) -> u32 {
    instruction.u16_at(0).into()
}

fn word(instruction: &[u8], index: usize) -> Option<u32> {
    let bytes = instruction.get(index * WORD_SIZE..)?.first_chunk()?;
    Some(u32::from_le_bytes(*bytes))
}

/// Remembers what earlier instructions declared, as far as later ones cannot be read without it.
#[derive(Default)]
struct Disassembler {
    /// The instructions that declare number types, which decide how wide a literal is.
    number_types: HashMap<u32, Vec<u8>>,
    /// The type of each id that is a number.
    type_of: HashMap<u32, u32>,
    /// The name of each extended instruction set.
    instruction_sets: HashMap<u32, String>,
}

impl Disassembler {
    /// Parses one instruction, as the last of a small module with the declarations that it needs.
    fn parse(&self, header: &[u8], bytes: &[u8]) -> Option<Instruction> {
        let mut module = header.to_vec();
        match Op::from_u32(opcode(bytes))? {
            Op::Constant | Op::SpecConstant => {
                module.extend(self.number_types.get(&word(bytes, 1)?)?);
            }
            Op::Switch => {
                let selector = word(bytes, 1)?;
                let selector_type = *self.type_of.get(&selector)?;
                module.extend(self.number_types.get(&selector_type)?);
                for word in [OP_UNDEF, selector_type, selector] {
                    module.extend(word.to_le_bytes());
                }
            }
            Op::SpecConstantOp if NO_INNER_OPERATIONS.contains(&Op::from_u32(word(bytes, 3)?)?) => {
                return None;
            }
            _ => {}
        }
        module.extend(bytes);
        // `rspirv` also looks for the end of a string beyond the instruction.
        module.extend([0; WORD_SIZE - 1]);

        let mut last = LastInstruction(None);
        rspirv::binary::parse_bytes(&module, &mut last).ok()?;
        last.0
    }

    /// Remembers what `instruction`, whose encoding is `bytes`, declares.
    fn note(&mut self, instruction: &Instruction, bytes: &[u8]) {
        let Some(id) = instruction.result_id else {
            return;
        };
        if let Some(result_type) = instruction.result_type
            && self.number_types.contains_key(&result_type)
        {
            self.type_of.insert(id, result_type);
        }

        match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::TypeInt | Op::TypeFloat, _) => {
                self.number_types.insert(id, bytes.to_vec());
            }
            (Op::ExtInstImport, [Operand::LiteralString(name)]) => {
                self.instruction_sets.insert(id, name.clone());
            }
            _ => {}
        }
    }

    fn text(&self, instruction: &Instruction) -> String {
        let mut line = String::new();
        if let Some(id) = instruction.result_id {
            line += &format!("%{id} = ");
        }
        line += &format!("Op{}", instruction.class.opname);
        if let Some(result_type) = instruction.result_type {
            line += &format!(" %{result_type}");
        }

        for operand in &instruction.operands {
            let text = self.readable_literal(instruction, operand);
            line.push(' ');
            line += &text.unwrap_or_else(|| operand.disassemble());
        }
        line
    }

    /// Returns the name of an extended instruction, or the value of a floating-point constant.
    /// `rspirv` would show both as integers.
    fn readable_literal(&self, instruction: &Instruction, operand: &Operand) -> Option<String> {
        let is_constant = matches!(instruction.class.opcode, Op::Constant | Op::SpecConstant);
        match operand {
            Operand::LiteralExtInstInteger(number) if instruction.class.opcode == Op::ExtInst => {
                let set = instruction.operands.first()?.id_ref_any()?;
                let table = rspirv::grammar::ext_inst_table(self.instruction_sets.get(&set)?)?;
                Some(table.lookup_opcode(*number)?.opname.into())
            }
            Operand::LiteralBit32(bits) if is_constant && self.float_width(instruction)? == 32 => {
                Some(format!("{:?}", f32::from_bits(*bits)))
            }
            Operand::LiteralBit64(bits)
                if is_constant && self.float_width(instruction).is_some() =>
            {
                Some(format!("{:?}", f64::from_bits(*bits)))
            }
            _ => None,
        }
    }

    /// Returns the bits in the result of `instruction`, if that is a floating-point number.
    fn float_width(&self, instruction: &Instruction) -> Option<u32> {
        let declaration = self.number_types.get(&instruction.result_type?)?;
        if opcode(declaration) != Op::TypeFloat as u32 {
            return None;
        }
        word(declaration, 2)
    }
}

/// Keeps the last instruction of a module that `rspirv` parses.
struct LastInstruction(Option<Instruction>);

impl Consumer for LastInstruction {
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
