//! A loss, written as arithmetic on a network's output. Each backend differentiates it by itself.

use std::ops::{Add, Mul, Neg, Sub};

/// It has a value for each number of a sample's output, and the sample's loss is their sum.
///
/// ```
/// use pipe_nn::Formula::{LogSoftmax, Target};
/// let cross_entropy_of_several_classes = -(Target * LogSoftmax);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Output,
    /// The logarithm of the softmax over the sample's output.
    LogSoftmax,
    /// What [`Term::targets`](crate::Term::targets) has for this number.
    Target,
    /// The length of the gradient of a lone output by the first input. Its own gradient needs
    /// [`Plan::is_piecewise_linear`](crate::Plan::is_piecewise_linear).
    Steepness,
    Constant(f32),
    Unary(Unary, Box<Formula>),
    Binary(Binary, Box<[Formula; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unary {
    Negate,
    Square,
    Sigmoid,
    Relu,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Multiply,
    CrossEntropy,
}

impl Formula {
    pub fn square(self) -> Self {
        Self::Unary(Unary::Square, self.into())
    }

    pub fn sigmoid(self) -> Self {
        Self::Unary(Unary::Sigmoid, self.into())
    }

    pub fn relu(self) -> Self {
        Self::Unary(Unary::Relu, self.into())
    }

    /// The binary cross-entropy of this logit against a probability.
    pub fn cross_entropy(self, probability: Self) -> Self {
        Self::Binary(Binary::CrossEntropy, [self, probability].into())
    }

    /// Whether `part` occurs in it.
    pub fn reads(&self, part: &Self) -> bool {
        match self {
            _ if self == part => true,
            Self::Unary(_, operand) => operand.reads(part),
            Self::Binary(_, operands) => operands.iter().any(|it| it.reads(part)),
            _ => false,
        }
    }
}

impl From<f32> for Formula {
    fn from(constant: f32) -> Self {
        Self::Constant(constant)
    }
}

impl Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        match self {
            Self::Constant(constant) => Self::Constant(-constant),
            _ => Self::Unary(Unary::Negate, self.into()),
        }
    }
}

impl<Other: Into<Self>> Add<Other> for Formula {
    type Output = Self;

    fn add(self, other: Other) -> Self {
        Self::Binary(Binary::Add, [self, other.into()].into())
    }
}

impl<Other: Into<Self>> Sub<Other> for Formula {
    type Output = Self;

    fn sub(self, other: Other) -> Self {
        self.add(other.into().neg())
    }
}

impl<Other: Into<Self>> Mul<Other> for Formula {
    type Output = Self;

    fn mul(self, other: Other) -> Self {
        Self::Binary(Binary::Multiply, [self, other.into()].into())
    }
}
