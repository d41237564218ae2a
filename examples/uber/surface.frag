#version 450
#extension GL_GOOGLE_include_directive : require
#include "lighting.glsl"

layout(set = 0, binding = 0) uniform Camera { mat4 view_projection; vec3 eye; };
layout(set = 0, binding = 1) uniform Scene { vec3 ambient; Light lights[4]; };
layout(set = 1, binding = 0) uniform sampler2D albedo_map;
layout(set = 1, binding = 1) uniform sampler2D normal_map;

layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 2) in vec3 world_tangent;
layout(location = 3) in vec2 uv;
layout(location = 0) out vec4 colour;

// With no lights, NORMAL_MAP and SPECULAR change the SPIR-V but not what it computes.
void main() {
    vec4 albedo = texture(albedo_map, uv);
    vec3 normal = normalize(world_normal);
#if NORMAL_MAP
    vec3 tangent = normalize(world_tangent);
    normal = mat3(tangent, cross(normal, tangent), normal) * (texture(normal_map, uv).xyz * 2.0 - 1.0);
#endif
#if ALPHA_TEST
    if (albedo.a < 0.5) discard;
#endif
    vec3 to_eye = normalize(eye - world_position);
    vec3 total = ambient * albedo.rgb;
    for (int index = 0; index < LIGHTS; index++) {
        total += shade(lights[index], world_position, normal, to_eye, albedo.rgb);
    }
    colour = vec4(total, albedo.a);
}
