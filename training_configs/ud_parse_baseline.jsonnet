// UPOS, XPOS, features, lemmas and trees, on a current release of UD (UD_LANG).
local recipes = import 'recipes.libsonnet';
local tasks = import 'tasks.libsonnet';

recipes.parse + tasks.ud_parse + { splitter: true }
