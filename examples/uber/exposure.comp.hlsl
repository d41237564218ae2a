struct Settings { float exposure; };

[[vk::binding(0, 0)]] RWStructuredBuffer<float4> pixels;
[[vk::push_constant]] ConstantBuffer<Settings> settings;

[numthreads(GROUP_SIZE, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    float3 exposed = pixels[id.x].rgb * settings.exposure;
    pixels[id.x] = float4(exposed / (1.0 + exposed), 1.0);
}
