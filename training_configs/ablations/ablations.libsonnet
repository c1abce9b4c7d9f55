// The ablations, for the configs in this folder and for studies/ablations.jsonnet.
local ud_at = import '../ud_at.jsonnet';
local adversary = 'trainer.callbacks.0.';
local edits_of(config) = config.trainer.callbacks[0].edits;

// Sets a dotted key, as -o does.
local set(part, names, value) =
  if names == [] then value
  else if std.isArray(part) then std.mapWithIndex(
    function(index, item) if '' + index == names[0] then set(item, names[1:], value) else item, part
  )
  else part { [names[0]]: if std.length(names) == 1 then value else set(part[names[0]], names[1:], value) };

{
  // Each ablation of an `_at` config, as overrides. An edit that the config lacks needs none.
  overrides(base=ud_at)::
    local without(name) =
      local others = [e for e in edits_of(base) if (if std.isString(e) then e else e.type) != name];
      if others == edits_of(base) then {} else { [adversary + 'edits']: others };
    {
      no_edits: { [adversary + 'edits']: [] },
      no_perturbation: { [adversary + 'alpha']: 0 },
      no_case_edits: without('case'),
      no_accent_edits: without('accents'),
      no_typography_edits: without('typography'),
      no_typos: without('typos'),
      no_hiding: without('hide'),
      no_swapping: without('swap'),
      no_recasing: { 'model.ignore_case': false, 'model.subword_vectors.recase': false },
      no_characters: { 'model.character_encoder': null },
      no_word_table: { 'model.word_embedding': null },
      no_subword_vectors: { 'model.subword_vectors': null },
      no_crf: { 'model.decoder': { type: 'softmax' } },
      no_standardizing: { 'model.standardize': false },
      perturb_words: { [adversary + 'embeddings']: ['words'] },
      perturb_characters: { [adversary + 'embeddings']: ['characters'] },
    },

  config(name, base=ud_at)::
    local changes = self.overrides(base)[name];
    std.foldl(function(config, key) set(config, std.split(key, '.'), changes[key]), std.objectFields(changes), base),
}
