// The paper's own recipe, without pretrained vectors, on its six low-resource languages.
(import '../ud_low_resource.jsonnet') + { base: '../../paper/ud_low_resource_at.jsonnet', seeds: [1] }
