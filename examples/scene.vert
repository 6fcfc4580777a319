#version 450
// Each instance is a ring. Its mesh is a grid of 32 by 12 cells, with two triangles in each, that is bent around twice.
layout(location = 0) in vec4 place; // The ring's centre, and its turn about the x axis.
layout(location = 1) in vec4 tint;
layout(push_constant) uniform Camera { float yaw, pitch, distance, aspect; };

layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;
layout(location = 3) flat out vec3 colour;

const uvec2 CELLS = uvec2(32, 12);
const float THICKNESS = 0.3, ZOOM = 3, NEAR = 1, FAR = 20;

mat2 turn(float angle) { return mat2(cos(angle), sin(angle), -sin(angle), cos(angle)); }

vec3 seen(vec3 v) {
    v.xz = turn(yaw) * v.xz;
    v.yz = turn(pitch) * v.yz;
    return v;
}

void main() {
    uint cell = uint(gl_VertexIndex) / 6, corner = uint(gl_VertexIndex) % 6;
    uvec2 step = (uvec2(0x1a, 0x34) >> corner) & 1;
    vec2 along = vec2(uvec2(cell % CELLS.x, cell / CELLS.x) + step) / CELLS;
    vec2 angle = radians(360) * along;
    vec3 core = vec3(cos(angle.x), sin(angle.x), 0);
    vec3 outward = cos(angle.y) * core + vec3(0, 0, sin(angle.y));
    core.yz = turn(place.w) * core.yz;
    outward.yz = turn(place.w) * outward.yz;

    position = seen(place.xyz + core + THICKNESS * outward) + vec3(0, 0, distance);
    normal = seen(outward);
    uv = along * vec2(10, 3);
    colour = tint.rgb;
    gl_Position = vec4(ZOOM * position.xy / vec2(aspect, 1), (position.z - NEAR) * FAR / (FAR - NEAR), position.z);
}
