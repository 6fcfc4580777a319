// In the default state, its attribute is four floats.
@vertex fn main(@location(0) position: vec4f) -> @builtin(position) vec4f { return position; }

// @count 1 buffer_load_b128
// @count 1 exp pos0
