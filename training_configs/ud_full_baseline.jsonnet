// UPOS, XPOS, features and lemmas, on a current release of Universal Dependencies (UD_LANG).
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.full + tasks.ud_full + { splitter: true }
