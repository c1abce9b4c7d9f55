// Parts of speech learnt from a newspaper, and tested on text from the web.
{
  base: '../../training_configs/columns_at.jsonnet',
  datasets: { web: { train: 'derived/news.tsv', test: 'derived/web.tsv' } },
}
