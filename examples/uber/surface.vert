#version 450

layout(set = 0, binding = 0) uniform Camera { mat4 view_projection; vec3 eye; };
layout(set = 0, binding = 2) uniform Skeleton { mat4 bones[64]; };
layout(push_constant) uniform Draw { mat4 model; };

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 tangent;
layout(location = 3) in vec2 uv;
#if SKINNED
layout(location = 4) in uvec2 joints;
layout(location = 5) in float weight;
#endif

layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 world_normal;
layout(location = 2) out vec3 world_tangent;
layout(location = 3) out vec2 surface_uv;

void main() {
    mat4 to_world = model;
#if SKINNED
    to_world *= bones[joints.x] * weight + bones[joints.y] * (1.0 - weight);
#endif
    vec4 world = to_world * vec4(position, 1.0);
    world_position = world.xyz;
    world_normal = mat3(to_world) * normal;
    world_tangent = mat3(to_world) * tangent;
    surface_uv = uv;
    gl_Position = view_projection * world;
}
