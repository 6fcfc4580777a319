#version 460
// In the default state, its four channels are packed into two words.
layout(location = 0) out vec4 colour;

void main() { colour = gl_FragCoord; }

// @count 2 v_cvt_pk_rtz_f16_f32
// @count 1 exp mrt0
