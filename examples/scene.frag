#version 450
// Blinn and Phong's lighting, from one distant lamp, on a grey texture that each ring tints.
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) flat in vec3 colour;
layout(binding = 0) uniform sampler2D bricks;

layout(location = 0) out vec4 pixel;

const vec3 TO_LAMP = normalize(vec3(-2, -3, -3));

void main() {
    vec3 n = normalize(normal);
    vec3 halfway = normalize(TO_LAMP - normalize(position));
    float diffuse = 0.06 + max(dot(n, TO_LAMP), 0);
    float specular = pow(max(dot(n, halfway), 0), 60);
    vec3 light = texture(bricks, uv).r * (diffuse * colour + specular);
    pixel = vec4(pow(light, vec3(1 / 2.2)), 1);
}
