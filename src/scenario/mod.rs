mod file;
mod nginx;
