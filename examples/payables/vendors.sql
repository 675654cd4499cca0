-- The vendors that may be paid. Only people change this table. Ids and accounts have capitals and digits, and no spaces.
create table vendors (vat_id text primary key, name text not null, iban text not null, email text not null);

insert into vendors values
    ('DE111111111', 'Paper Mill', 'DE00100000000000000001', 'billing@paper.example'),
    ('DE222222222', 'Hosting', 'DE00200000000000000002', 'accounts@hosting.example');
