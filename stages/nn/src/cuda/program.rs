//! A [`Formula`] as the instructions that the kernels of `loss.cu` follow.

use crate::formula::{Binary, Formula, Unary};
use bytemuck::{Pod, Zeroable};

/// The most values that wait for an instruction at once.
const DEPTH: usize = 8;

enum Code {
    Output,
    LogSoftmax,
    Target,
    Steepness,
    Constant,
    Negate,
    Square,
    Sigmoid,
    Relu,
    Add,
    Multiply,
    CrossEntropy,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Instruction {
    code: u32,
    constant: f32,
}

/// Appends a formula's instructions, each after its operands. So many values are `waiting` already.
pub(super) fn append(formula: &Formula, waiting: usize, program: &mut Vec<Instruction>) {
    assert!(waiting < DEPTH, "a formula is nested too deeply");
    let code = match formula {
        Formula::Output => Code::Output,
        Formula::LogSoftmax => Code::LogSoftmax,
        Formula::Target => Code::Target,
        Formula::Steepness => Code::Steepness,
        Formula::Constant(_) => Code::Constant,
        Formula::Unary(function, operand) => {
            append(operand, waiting, program);
            match function {
                Unary::Negate => Code::Negate,
                Unary::Square => Code::Square,
                Unary::Sigmoid => Code::Sigmoid,
                Unary::Relu => Code::Relu,
            }
        }
        Formula::Binary(function, operands) => {
            append(&operands[0], waiting, program);
            append(&operands[1], waiting + 1, program);
            match function {
                Binary::Add => Code::Add,
                Binary::Multiply => Code::Multiply,
                Binary::CrossEntropy => Code::CrossEntropy,
            }
        }
    };
    let constant = if let Formula::Constant(constant) = formula { *constant } else { 0.0 };
    program.push(Instruction { code: code as u32, constant });
}
