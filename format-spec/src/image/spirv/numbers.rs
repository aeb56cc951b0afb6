//! The opcodes and operands of the SPIR-V specification that we look at, under its names.

/// `OpSourceContinued`, the first of the instructions for source text, names and lines.
pub const OP_SOURCE_CONTINUED: u16 = 2;
/// `OpLine`, the last of those.
pub const OP_LINE: u16 = 8;
/// `OpExtInst`.
pub const OP_EXT_INST: u16 = 12;
/// `OpMemoryModel`.
pub const OP_MEMORY_MODEL: u16 = 14;
/// `OpEntryPoint`.
pub const OP_ENTRY_POINT: u16 = 15;
/// `OpExecutionMode`.
pub const OP_EXECUTION_MODE: u16 = 16;
/// `OpCapability`, the last of the instructions that describe the module as a whole.
pub const OP_CAPABILITY: u16 = 17;
/// `OpTypeInt`, the first of the types that may have a size.
pub const OP_TYPE_INT: u16 = 21;
/// `OpTypeFloat`.
pub const OP_TYPE_FLOAT: u16 = 22;
/// `OpTypeVector`.
pub const OP_TYPE_VECTOR: u16 = 23;
/// `OpTypeArray`.
pub const OP_TYPE_ARRAY: u16 = 28;
/// `OpTypeStruct`.
pub const OP_TYPE_STRUCT: u16 = 30;
/// `OpTypePointer`.
pub const OP_TYPE_POINTER: u16 = 32;
/// `OpTypeForwardPointer`, the last of the types.
pub const OP_TYPE_FORWARD_POINTER: u16 = 39;
/// `OpConstant`.
pub const OP_CONSTANT: u16 = 43;
/// `OpFunction`.
pub const OP_FUNCTION: u16 = 54;
/// `OpFunctionParameter`.
pub const OP_FUNCTION_PARAMETER: u16 = 55;
/// `OpFunctionEnd`.
pub const OP_FUNCTION_END: u16 = 56;
/// `OpFunctionCall`.
pub const OP_FUNCTION_CALL: u16 = 57;
/// `OpDecorate`, the first of the decorations.
pub const OP_DECORATE: u16 = 71;
/// `OpGroupDecorate`.
pub const OP_GROUP_DECORATE: u16 = 74;
/// `OpGroupMemberDecorate`, the last of the decorations of version 1.0.
pub const OP_GROUP_MEMBER_DECORATE: u16 = 75;
/// `OpNoLine`.
pub const OP_NO_LINE: u16 = 317;
/// `OpModuleProcessed`.
pub const OP_MODULE_PROCESSED: u16 = 330;
/// `OpDecorateId`.
pub const OP_DECORATE_ID: u16 = 332;
/// `OpDecorateString`.
pub const OP_DECORATE_STRING: u16 = 5632;
/// `OpMemberDecorateString`.
pub const OP_MEMBER_DECORATE_STRING: u16 = 5633;

/// The addressing model `Physical32`.
pub const PHYSICAL_32: u32 = 1;
/// The execution mode `LocalSize`.
pub const LOCAL_SIZE: u32 = 17;
/// The execution mode `MaxWorkgroupSizeINTEL`.
pub const MAX_WORKGROUP_SIZE_INTEL: u32 = 5893;
/// The decoration `CPacked`.
pub const C_PACKED: u32 = 10;
/// The decoration `FuncParamAttr`.
pub const FUNC_PARAM_ATTR: u32 = 38;
/// The decoration `LinkageAttributes`.
pub const LINKAGE_ATTRIBUTES: u32 = 41;
/// The parameter attribute `ByVal`.
pub const BY_VAL: u32 = 2;
/// The linkage type `Import`.
pub const IMPORT: u32 = 1;

/// The capability `Kernel`.
pub const KERNEL: u32 = 6;
/// The capability `Float64`.
pub const FLOAT64: u32 = 10;
